#include "job/onnx_definitions.h"

#include "io/model_reader.h"
#include "io/model_writer.h"
#include "ops/schemas.h"

namespace ofn {
namespace {

InputType described(const Type& whole) {
  const Type& type = whole.element ? *whole.element : whole;
  std::optional<Ints> shape;
  if (type.shape) {
    shape.emplace();
    for (const Dim dim : *type.shape) shape->push_back(dim.is_constant() ? dim.value() : -1);
  }
  return {whole.kind == TypeKind::kSequence, int(type.elem), std::move(shape)};
}

}  // namespace

bool OnnxDefinitions::has(std::string_view op_type, int64_t opset) {
  // Asking imports onnx, which takes longer than most folds.
  if (const Schema* schema = find_schema(op_type, opset); !schema || !schema->has_definition) return false;
  const auto [entry, is_new] = defined_.try_emplace({op_type, opset});
  if (is_new) entry->second = ask_.has(op_type, opset);
  return entry->second;
}

const Function* OnnxDefinitions::of(const Op& op) {
  const auto refers = [](const Attribute& attribute) { return !attribute.reference.empty(); };
  if (op.node.has_subgraphs || std::ranges::any_of(op.node.attributes, refers) || !has(op.node.op_type, op.opset))
    return nullptr;
  std::vector<TensorPtr> stand_ins;
  std::vector<InputType> types;
  for (const Facts* input : op.inputs) {
    stand_ins.push_back(input ? Tensor::list({}) : nullptr);
    types.push_back(described(input ? input->type : Type{}));
  }
  const std::vector<bool> outputs(op.node.outputs.begin(), op.node.outputs.end());
  const auto call = lay_out_call(op.node, op.opset, stand_ins, runtime_).write_to_memory(runtime_);
  const auto [entry, is_new] = models_.try_emplace(ask_.of(call->view(), types, outputs));
  auto& [bytes, model] = *entry;
  if (is_new && !bytes.empty()) model = read_model(Blob::borrow(bytes), {}, runtime_);
  return model ? model->functions.at(0) : nullptr;
}

}  // namespace ofn
