// Most changes to the bytes of a protobuf message only break its lengths. This changes one field, and mends them.
#include <random>

#include "io/encoder.h"
#include "ops/registry.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace ofn {
namespace {

using Random = std::minstd_rand;

int64_t awkward_number(Random& random) {
  constexpr int64_t kEdges[] = {INT64_MIN, INT64_MAX,        -INT64_MAX,       INT32_MIN,
                                INT32_MAX, int64_t{1} << 32, int64_t{1} << 58, 1 << 16};
  return random() % 3 == 0 ? kEdges[random() % std::size(kEdges)] : int64_t(random() % (random() % 2 ? 7 : 32)) - 2;
}

std::vector<Field> fields_of(std::string_view bytes) try {
  std::vector<Field> fields;
  for (const Field& field : Fields(bytes)) fields.push_back(field);
  return fields;
} catch (const Malformed&) {
  return {};
}

std::string mutated_leaf(std::string bytes, Random& random) {
  if (!bytes.empty() && bytes[0] >= 'A' && bytes[0] <= 'Z')
    return std::string(all_rules()[random() % all_rules().size()].name);
  if (!bytes.empty() && bytes.size() % 8 == 0) {
    store(reinterpret_cast<std::byte*>(bytes.data()), int64_t(random() % (bytes.size() / 8)), awkward_number(random));
  } else if (!bytes.empty() && random() % 2) {
    bytes.back() = char('0' + random() % 10);  // often another value's name
  } else {
    const size_t size = bytes.size();
    bytes.resize(size + 8);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }
  return bytes;
}

std::string mutated(std::string_view bytes, Random& random) {
  const std::vector<Field> fields = fields_of(bytes);
  if (fields.empty() || (bytes[0] >= 'A' && bytes[0] <= 'Z' && random() % 2))
    return mutated_leaf(std::string(bytes), random);
  const Field &one = fields[random() % fields.size()], &other = fields[random() % fields.size()];
  const Field& field = one.whole.size() > other.whole.size() && random() % 2 ? one : other;

  Encoder out;
  out.raw(bytes.substr(0, field.whole.data() - bytes.data()));
  if (random() % 10 == 0) {
    for (auto copies = 2 * (random() % 2); copies > 0; --copies) out.raw(field.whole);
  } else if (field.type == WireType::kBytes) {
    out.string(field.number, mutated(field.payload, random));
  } else {
    out.integer(field.number, awkward_number(random));
  }
  out.raw(bytes.substr(field.whole.data() + field.whole.size() - bytes.data()));
  return std::string(out.finish().write_to_memory({})->view());
}

}  // namespace
}  // namespace ofn

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  ofn::Random random(seed);
  if (random() % 8 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const std::string changed = ofn::mutated({reinterpret_cast<const char*>(data), size}, random);
  return changed.copy(reinterpret_cast<char*>(data), capacity);
}
