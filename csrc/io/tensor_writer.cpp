#include "io/tensor_writer.h"

#include "io/schema.h"
#include "ir/packing.h"

namespace ofn {
namespace {

namespace field = schema::tensor;

constexpr int64_t kPageBytes = 4096, kWidestElement = 16;

bool is_worth_moving(const Tensor& tensor) {
  return tensor.has_value() && tensor.type() != ElemType::kString && tensor.bytes() >= 1024;
}

}  // namespace

bool TensorWriter::goes_outside(const Tensor& tensor) const {
  if (placement_.mode == ExternalData::kInline) return false;
  const bool moves = placement_.mode == ExternalData::kAlways || (!tensor.source && placement_.new_tensors_go_outside);
  const bool wanted = (tensor.source && tensor.source->external) || (moves && is_worth_moving(tensor));
  return wanted && placement_.may_be_outside(tensor);
}

Payload TensorWriter::raw_bytes(const TensorPtr& tensor) const {
  if (tensor->source && tensor->source->external) return {*tensor->source->external, nullptr};
  const TensorPtr raw = is_packed(tensor->type()) ? pack(tensor, runtime_) : tensor;
  return raw->is_computed() ? Payload{raw->compute(1), nullptr} : Payload{{}, raw};
}

// A reshaped weight, or a run of its rows, is still bytes of the old file.
std::optional<DataPlace> TensorWriter::old_place(const TensorPtr& tensor) const {
  const bool was_outside = tensor->source && tensor->source->external;
  const bool is_view = !tensor->source && is_worth_moving(*tensor) && tensor->is_computed();
  if (!placement_.stays_at || !(was_outside || is_view) || !placement_.may_be_outside(*tensor)) return std::nullopt;
  return placement_.stays_at(raw_bytes(tensor).bytes);
}

void TensorWriter::write(const TensorPtr& tensor, std::optional<std::string_view> name) {
  const auto& source = tensor->source;
  if (tensor->is_sparse()) return write_sparse(*source, name);
  const bool was_outside = source && source->external, unloaded = was_outside && !source->external->blob;
  const auto place = unloaded ? std::nullopt : old_place(tensor);
  const bool outside = place || (!unloaded && goes_outside(*tensor));
  const uint32_t old_name = name ? uint32_t{field::kName} : 0;
  if (source && (unloaded || (!was_outside && !outside))) {
    KeptFields kept(out_, source->message, {old_name});
    kept.before(field::kName);
    if (name) out_.string(field::kName, *name);
    return kept.rest();
  }

  if (!source) {
    for (const int64_t size : tensor->shape()) out_.integer(field::kDims, size);
    out_.integer(field::kType, int64_t(tensor->type()));
  }
  KeptFields kept(out_, source ? source->message : Span{},
                  {old_name, field::kFloats, field::kInt32s, field::kInt64s, field::kRaw, field::kDoubles,
                   field::kUint64s, field::kExternal, field::kLocation});
  const bool strings = tensor->type() == ElemType::kString;
  if (strings) {
    const Span all = tensor->compute(1);
    for (int64_t i = 0; i < tensor->count(); ++i) out_.string(field::kStrings, load<std::string_view>(all.data, i));
  }
  kept.before(field::kName);
  if (name) out_.string(field::kName, *name);
  kept.before(field::kRaw);
  if (!outside && !strings) out_.message(field::kRaw, [&] { out_.raw(raw_bytes(tensor)); });
  kept.before(field::kExternal);
  if (place) {
    const int64_t size = raw_bytes(tensor).size();
    write_place(*place, size);
    left_in_place[place->location] += size;
  } else if (outside) {
    write_outside(raw_bytes(tensor));
  }
  kept.rest();
}

void TensorWriter::write_sparse(const TensorSource& source, std::optional<std::string_view> name) {
  out_.message(schema::sparse::kValues, [&] { write(source.sparse_values, name); });
  if (source.sparse_indices) out_.message(schema::sparse::kIndices, [&] { write(source.sparse_indices); });
  KeptFields(out_, source.message, {schema::sparse::kValues, schema::sparse::kIndices}).rest();
}

void TensorWriter::write_place(const DataPlace& place, int64_t size) {
  const auto entry = [&](std::string_view key, std::string_view value) {
    out_.message(field::kExternal, [&] {
      out_.string(schema::entry::kKey, key);
      out_.string(schema::entry::kValue, value);
    });
  };
  entry("location", place.location);
  entry("offset", text(place.offset));
  entry("length", text(size));
  out_.integer(field::kLocation, 1);
}

void TensorWriter::write_outside(Payload payload) {
  if (!data) data.emplace();
  const int64_t size = payload.size(), alignment = size >= placement_.page_aligned_from ? kPageBytes : kWidestElement;
  const int64_t offset = size == 0 ? 0 : ceil_divide(data->size, alignment) * alignment;
  write_place({placement_.location, offset}, size);
  if (size == 0) return;
  padding += offset - data->size;
  data->size = offset + size;
  data->pieces.emplace_back(offset, std::move(payload));
}

}  // namespace ofn
