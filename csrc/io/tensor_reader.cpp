#include "io/tensor_reader.h"

#include "io/schema.h"
#include "io/wire.h"
#include "ir/limits.h"
#include "ir/packing.h"
#include "platform/numbers.h"

namespace ofn {
namespace {

namespace field = schema::tensor;

uint32_t typed_field(ElemType type) {
  switch (type) {
    case ElemType::kFloat:
    case ElemType::kComplex64: return field::kFloats;
    case ElemType::kDouble:
    case ElemType::kComplex128: return field::kDoubles;
    case ElemType::kInt64: return field::kInt64s;
    case ElemType::kUint32:
    case ElemType::kUint64: return field::kUint64s;
    case ElemType::kString: return field::kStrings;
    default: return field::kInt32s;
  }
}

class TensorReader {
 public:
  TensorReader(const Span& message, Runtime& runtime) : message_(message), runtime_(runtime) {
    for (const Field& item : Fields(message.view())) {
      switch (item.number) {
        case field::kDims: item.append_to(shape_); break;
        case field::kType: type_ = ElemType(int32_t(item.integer())); break;
        case field::kSegment: is_segment_ = true; break;
        case field::kName: name_ = item.bytes(); break;
        case field::kRaw: raw_ = item.bytes(); break;
        case field::kExternal: read_external_entry(item.bytes()); break;
        case field::kLocation: is_external_ = item.integer() == 1; break;
      }
    }
    check_rank(shape_.size());
    const auto count = element_count(shape_);
    if (!count) throw invalid("has a negative or impossibly large dimension");
    count_ = *count;
  }

  NamedTensor read(const FindData& find_data) {
    TensorSource source{message_, std::nullopt, nullptr, nullptr};
    const bool understood = is_known(type_) && !is_segment_;
    if (is_external_) {
      if (type_ == ElemType::kString) throw invalid("holds strings as external data");
      if (!understood && length_.empty()) throw invalid("has external data of an unknown type and no length");
      const int64_t size = length_.empty() ? raw_size(type_, count_) : number(length_);
      // Some writers put a length of 0 for "the whole tensor".
      const int64_t length = size == 0 && understood ? raw_size(type_, count_) : size;
      if (understood) check_size(length, raw_size(type_, count_), "bytes");
      source.external = find_data(location_, offset_.empty() ? 0 : number(offset_), length, name_);
    }
    const bool opaque = !understood || (source.external && !source.external->blob);
    auto tensor = std::make_shared<Tensor>(opaque ? Tensor(type_, shape_) : decode(source.external));
    tensor->source = std::move(source);
    return {name_, std::move(tensor)};
  }

 private:
  Error invalid(std::string_view what) const { return {"invalid_model", text("tensor '", name_, "' ", what)}; }

  void check_size(int64_t held, int64_t needed, const char* unit) const {
    if (held != needed) throw invalid(text("holds ", held, " ", unit, ", but its shape and type need ", needed));
  }

  void read_external_entry(std::string_view entry) {
    const auto [key, value] = read_entry(entry);
    if (key == "location") location_ = value;
    if (key == "offset") offset_ = value;
    if (key == "length") length_ = value;
  }

  int64_t number(std::string_view digits) const {
    const int64_t value = parse_number<int64_t>(digits).value_or(-1);
    if (value < 0) {
      throw invalid(text("has '", digits, "' as the offset or length of its external data"));
    }
    return value;
  }

  Tensor decode(const std::optional<Span>& external) const {
    if (external) return from_raw(*external);
    const uint32_t number = typed_field(type_);
    const WireType single = number == field::kFloats    ? WireType::kFixed32
                            : number == field::kDoubles ? WireType::kFixed64
                            : number == field::kStrings ? WireType::kBytes
                                                        : WireType::kVarint;
    if (!raw_.empty() && number != field::kStrings) return from_raw(Span::within(message_.blob, raw_));
    std::vector<std::string_view> runs;
    for (const Field& item : Fields(message_.view())) {
      if (item.number == number) runs.push_back(item.elements(single));
    }
    if (number == field::kStrings) {
      check_size(int64_t(runs.size()), count_, "strings");
      return *Tensor::of_strings(shape_, runs);
    }
    return single == WireType::kVarint ? from_varints(joined(runs)) : from_raw(joined(runs));
  }

  Span joined(const std::vector<std::string_view>& runs) const {
    if (runs.size() == 1) return Span::within(message_.blob, runs[0]);
    int64_t size = 0;
    for (const std::string_view run : runs) size += int64_t(run.size());
    const auto blob = Blob::allocate(size);
    char* next = reinterpret_cast<char*>(blob->data());
    for (const std::string_view run : runs) next = std::ranges::copy(run, next).out;
    return Span::of(blob);
  }

  Tensor from_raw(const Span& bytes) const {
    check_size(bytes.size, raw_size(type_, count_), "bytes");
    if (!is_packed(type_)) return {type_, shape_, bytes};
    return unpack(std::make_shared<Tensor>(ElemType::kUint8, Ints{bytes.size}, bytes), type_, shape_, runtime_);
  }

  Tensor from_varints(const Span& digits) const {
    // Each number holds a whole byte of 2-bit or 4-bit elements, and one element of any other type.
    const bool holds_bytes = is_packed(type_) && info(type_).bits != 6;
    const int64_t numbers = holds_bytes ? raw_size(type_, count_) : count_, size = width(type_);
    int64_t held = 0;
    const Lease lease(digits);
    for (std::string_view rest = lease.view(); !rest.empty(); ++held) take_varint(rest);
    check_size(held, numbers, "values");
    Recipe recipe{{},
                  [digits, size](const Fill& fill) {
                    const Lease in_use(digits);
                    std::string_view rest = in_use.view();
                    for (int64_t i = 0; i < fill.end; ++i) {
                      const uint64_t value = take_varint(rest);
                      std::memcpy(fill.out + i * size, &value, size);
                    }
                  },
                  Recipe::kWhole};
    if (!holds_bytes) return {type_, shape_, std::move(recipe), runtime_};
    const auto bytes = std::make_shared<Tensor>(ElemType::kUint8, Ints{numbers}, std::move(recipe), runtime_);
    return unpack(bytes, type_, shape_, runtime_);
  }

  const Span& message_;
  Runtime& runtime_;
  ElemType type_ = ElemType::kUnknown;
  Ints shape_;
  int64_t count_ = 0;
  std::string_view name_, raw_, location_, offset_, length_;
  bool is_external_ = false, is_segment_ = false;
};

// Where each value of a sparse tensor goes in the dense one. Nothing if the indices are not valid.
std::optional<Ints> dense_positions(const Tensor& indices, int64_t values, const Ints& shape, int64_t count) {
  if (indices.type() != ElemType::kInt64 || !indices.has_value()) return std::nullopt;
  const bool flat = indices.shape() == Ints{values};
  if (!flat && (shape.empty() || indices.shape() != Ints{values, int64_t(shape.size())})) return std::nullopt;
  const Ints sizes = flat ? Ints{count} : shape;
  const Lease lease(indices.compute(1));
  Ints positions(values);
  for (int64_t next = 0; int64_t& position : positions) {
    for (const int64_t size : sizes) {
      const auto index = load<int64_t>(lease.data, next++);
      if (index < 0 || index >= size) return std::nullopt;
      position = position * size + index;
    }
  }
  return positions;
}

}  // namespace

void check_rank(size_t rank) {
  if (rank > limits::kRank) throw Error("limit", text("a tensor has rank ", rank, "; the limit is ", limits::kRank));
}

NamedTensor read_tensor(const Span& message, const FindData& find_data, Runtime& runtime) {
  return TensorReader(message, runtime).read(find_data);
}

NamedTensor read_sparse_tensor(const Span& message, const FindData& find_data, Runtime& runtime) {
  NamedTensor values, indices;
  Ints shape;
  for (const Field& item : Fields(message.view())) {
    if (item.number == schema::sparse::kDims) item.append_to(shape);
    if (item.number != schema::sparse::kValues && item.number != schema::sparse::kIndices) continue;
    (item.number == schema::sparse::kValues ? values : indices) =
        read_tensor(Span::within(message.blob, item.bytes()), find_data, runtime);
  }
  check_rank(shape.size());
  const auto count = element_count(shape);
  if (!values.tensor || !count) throw Error("invalid_model", "a sparse tensor has no values or no valid shape");

  const ElemType type = values.tensor->type();
  auto dense = std::make_shared<Tensor>(type, shape);
  const bool readable = indices.tensor && values.tensor->has_value() && type != ElemType::kString;
  if (auto positions =
          readable ? dense_positions(*indices.tensor, values.tensor->count(), shape, *count) : std::nullopt) {
    const auto scatter = [positions = std::move(*positions), size = width(type)](const Fill& fill) {
      std::memset(fill.out, 0, fill.end * size);
      for (size_t i = 0; i < positions.size(); ++i) {
        std::memcpy(fill.out + positions[i] * size, fill.inputs[0] + i * size, size);
      }
    };
    dense = std::make_shared<Tensor>(type, shape, Recipe{{values.tensor}, scatter, Recipe::kWhole}, runtime);
  }
  dense->source = {message, std::nullopt, values.tensor, indices.tensor};
  return {values.name, dense};
}

}  // namespace ofn
