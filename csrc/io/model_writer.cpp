#include "io/model_writer.h"

#include "io/schema.h"
#include "ir/limits.h"

namespace ofn {
namespace {

uint32_t replaced_if(bool replaced, uint32_t number) { return replaced ? number : 0; }

class ModelWriter {
 public:
  ModelWriter(std::shared_ptr<const Blob> input, const Placement& placement, Runtime& runtime, int64_t largest)
      : out(largest), tensors(out, placement, runtime), input_(std::move(input)) {}

  void write_model(const Model& model) {
    namespace field = schema::model;
    has_new_versions_ = model.has_new_versions;
    KeptFields kept =
        keep(input_->view(), {field::kGraph, field::kFunction, replaced_if(has_new_versions_, field::kIrVersion),
                              replaced_if(has_new_versions_, field::kOpsetImport)});
    if (has_new_versions_) out.integer(field::kIrVersion, model.ir_version);
    kept.before(field::kGraph);
    out.message(field::kGraph, [&] { write_graph(*model.graph); });
    kept.before(field::kOpsetImport + 1);
    write_new_opsets(input_->view(), field::kOpsetImport, model.opsets);
    for (const auto& added : model.added_opsets) {
      out.message(field::kOpsetImport, [&] {
        out.string(schema::opset::kDomain, added.first);
        out.integer(schema::opset::kVersion, added.second);
      });
    }
    kept.before(field::kFunction);
    for (const Function* function : model.functions) out.message(field::kFunction, [&] { write_function(*function); });
    kept.rest();
  }

  void write_attribute(const Attribute& attribute) {
    namespace field = schema::attribute;
    if (attribute.source.empty()) return write_new_attribute(attribute);
    if (attribute.tensors.empty() && attribute.graphs.empty()) return out.raw(attribute.source);
    auto tensor = attribute.tensors.begin();
    auto graph = attribute.graphs.begin();
    for (const Field& item : Fields(attribute.source)) {
      const bool is_graph = item.number == field::kGraph || item.number == field::kGraphs;
      if (is_graph && graph != attribute.graphs.end()) {
        out.message(item.number, [&] { write_graph(**graph++); });
      } else if (item.number == field::kTensor || item.number == field::kTensors ||
                 item.number == field::kSparseTensor || item.number == field::kSparseTensors) {
        if (tensor == attribute.tensors.end()) throw Malformed{false};  // the file has changed since it was read
        out.message(item.number, [&] { tensors.write(*tensor++); });
      } else {
        out.raw(item.whole);
      }
    }
  }

  Encoder out;
  TensorWriter tensors;

 private:
  KeptFields keep(std::string_view old, std::initializer_list<uint32_t> replaced) {
    return {out, Span::within(input_, old), replaced};
  }

  void write_new_opsets(std::string_view owner, uint32_t number, const Opsets& opsets) {
    if (!has_new_versions_) return;
    for (const Field& entry : Fields(owner)) {
      if (entry.number != number) continue;
      std::string_view domain;
      for (const Field& item : Fields(entry.bytes())) {
        if (item.number == schema::opset::kDomain) domain = schema::canonical_domain(item.bytes());
      }
      if (!opsets.contains(domain)) continue;
      out.message(number, [&] {
        KeptFields kept = keep(entry.bytes(), {replaced_if(domain.empty(), schema::opset::kVersion)});
        kept.before(schema::opset::kVersion);
        if (domain.empty()) out.integer(schema::opset::kVersion, default_opset(opsets));
        kept.rest();
      });
    }
  }

  void write_new_attribute(const Attribute& attribute) {
    namespace field = schema::attribute;
    out.string(field::kName, attribute.name);
    if (attribute.reference.empty()) write_contents(attribute);
    out.integer(field::kKind, int64_t(attribute.kind));
    if (!attribute.reference.empty()) out.string(field::kReference, attribute.reference);
  }

  void write_contents(const Attribute& attribute) {
    namespace field = schema::attribute;
    using enum Attribute::Kind;
    const Attribute::Kind kind = attribute.kind;
    if (kind == kFloat) out.real(field::kFloat, attribute.real);
    if (kind == kInt) out.integer(field::kInt, attribute.integer);
    if (kind == kString) out.string(field::kString, attribute.string);
    for (const float value : attribute.floats) out.real(field::kFloats, value);
    for (const int64_t value : attribute.ints) out.integer(field::kInts, value);
    for (const std::string_view value : attribute.strings) out.string(field::kStrings, value);
    const uint32_t dense = kind == kTensor ? field::kTensor : field::kTensors;
    const uint32_t sparse = kind == kSparseTensor ? field::kSparseTensor : field::kSparseTensors;
    for (const TensorPtr& tensor : attribute.tensors)
      out.message(tensor->is_sparse() ? sparse : dense, [&] { tensors.write(tensor); });
    for (const Graph* graph : attribute.graphs)
      out.message(kind == kGraph ? field::kGraph : field::kGraphs, [&] { write_graph(*graph); });
    for (const DeclaredType& type : attribute.types)
      out.message(kind == kType ? field::kTypeProto : field::kTypeProtos, [&] { write_type(type); });
  }

  void write_node(const Node& node) {
    namespace field = schema::node;
    for (const Value* input : node.inputs) out.string(field::kInput, input ? input->name : "");
    for (const Value* output : node.outputs) out.string(field::kOutput, output ? output->name : "");
    const bool renamed = node.is_new || node.moved;
    KeptFields kept =
        keep(node.source, {field::kInput, field::kOutput, field::kAttribute, replaced_if(renamed, field::kName),
                           replaced_if(node.is_new, field::kOpType), replaced_if(node.is_new, field::kDomain),
                           replaced_if(node.is_new, field::kOverload)});
    if (renamed && !node.name.empty()) out.string(field::kName, node.name);
    if (node.is_new) out.string(field::kOpType, node.op_type);
    kept.before(field::kAttribute);
    for (const Attribute& attribute : node.attributes)
      out.message(field::kAttribute, [&] { write_attribute(attribute); });
    kept.before(field::kDomain);
    if (node.is_new && !node.domain.empty()) out.string(field::kDomain, node.domain);
    kept.rest();
  }

  void write_dim(const DeclaredDim& dim) {
    if (dim.value) out.integer(schema::dim::kValue, *dim.value);
    if (!dim.name.empty()) out.string(schema::dim::kName, dim.name);
    if (!dim.denotation.empty()) out.string(schema::dim::kDenotation, dim.denotation);
  }

  void write_type(const DeclaredType& type) {
    namespace field = schema::type;
    const auto write_element = [&] {
      for (const DeclaredType& element : type.element) out.message(field::kElement, [&] { write_type(element); });
    };
    if (type.kind == TypeKind::kTensor) {
      out.message(field::kTensor, [&] {
        out.integer(field::kElement, int64_t(type.elem));
        if (!type.shape) return;
        out.message(field::kShape, [&] {
          for (const DeclaredDim& dim : *type.shape) out.message(field::kDim, [&] { write_dim(dim); });
        });
      });
    }
    if (type.kind == TypeKind::kSequence) out.message(field::kSequence, write_element);
    if (!type.denotation.empty()) out.string(field::kDenotation, type.denotation);
    if (type.kind == TypeKind::kOptional) out.message(field::kOptional, write_element);
  }

  void write_declarations(uint32_t number, const std::vector<const Declaration*>& declarations) {
    namespace field = schema::value_info;
    for (const Declaration* declaration : declarations) {
      out.message(number, [&] {
        if (!declaration->value) return out.raw(declaration->source);
        out.string(field::kName, declaration->value->name);
        if (declaration->retyped) out.message(field::kType, [&] { write_type(declaration->type); });
        keep(declaration->source, {field::kName, declaration->retyped ? uint32_t{field::kType} : 0}).rest();
      });
    }
  }

  void write_initializers(uint32_t number, const Graph& graph, bool sparse) {
    for (const Value* value : graph.initializers) {
      if (value->initializer->is_sparse() != sparse) continue;
      out.message(number, [&] { tensors.write(value->initializer, value->name); });
    }
  }

  void write_graph(const Graph& graph) {
    namespace field = schema::graph;
    KeptFields kept = keep(graph.source, {field::kNode, field::kInitializer, field::kInput, field::kOutput,
                                          field::kValueInfo, field::kSparseInitializer});
    for (const Node* node : graph.nodes) out.message(field::kNode, [&] { write_node(*node); });
    kept.before(field::kInitializer);
    write_initializers(field::kInitializer, graph, false);
    kept.before(field::kInput);
    write_declarations(field::kInput, graph.inputs);
    write_declarations(field::kOutput, graph.outputs);
    write_declarations(field::kValueInfo, graph.annotations);
    kept.before(field::kSparseInitializer);
    write_initializers(field::kSparseInitializer, graph, true);
    kept.rest();
  }

  void write_function(const Function& function) {
    namespace field = schema::function;
    const Graph& body = *function.body;
    KeptFields kept = keep(body.source, {field::kInput, field::kOutput, field::kNode, field::kDefault,
                                         field::kValueInfo, replaced_if(has_new_versions_, field::kOpsetImport)});
    kept.before(field::kInput);
    for (const Declaration* input : body.inputs) out.string(field::kInput, input->value->name);
    for (const Declaration* output : body.outputs) out.string(field::kOutput, output->value->name);
    kept.before(field::kNode);
    for (const Node* node : body.nodes) out.message(field::kNode, [&] { write_node(*node); });
    kept.before(field::kOpsetImport);
    write_new_opsets(body.source, field::kOpsetImport, function.opsets);
    kept.before(field::kDefault);
    for (const Attribute& attribute : function.defaults)
      out.message(field::kDefault, [&] { write_attribute(attribute); });
    write_declarations(field::kValueInfo, body.annotations);
    kept.rest();
  }

  std::shared_ptr<const Blob> input_;
  bool has_new_versions_ = false;
};

}  // namespace

ModelLayout lay_out(const Model& model, Placement placement, Runtime& runtime, int64_t largest) {
  while (true) {
    ModelWriter writer(model.input, placement, runtime, largest);
    writer.write_model(model);
    const auto& data = writer.tensors.data;
    if (writer.out.size() > limits::kProtobufBytes && placement.mode == ExternalData::kKeep) {
      placement.mode = ExternalData::kAlways;
    } else if (data && placement.page_aligned_from == 0 && writer.tensors.padding > (32 << 10) + data->size / 400) {
      placement.page_aligned_from = 1 << 20;  // a page for each small tensor would break the promise on size
    } else {
      return {writer.out.finish(), std::move(writer.tensors.data), std::move(placement),
              std::move(writer.tensors.left_in_place)};
    }
  }
}

Layout lay_out_call(const Node& node, int64_t opset, const std::vector<TensorPtr>& inputs, Runtime& runtime) {
  const Placement inside{};
  ModelWriter writer(nullptr, inside, runtime, INT64_MAX);
  Encoder& out = writer.out;
  out.message(schema::model::kGraph, [&] {
    out.message(schema::graph::kNode, [&] {
      for (size_t i = 0; i < inputs.size(); ++i) out.string(schema::node::kInput, inputs[i] ? text("x", i) : "");
      for (size_t i = 0; i < node.outputs.size(); ++i) out.string(schema::node::kOutput, text("y", i));
      out.string(schema::node::kOpType, node.op_type);
      for (const Attribute& attribute : node.attributes) {
        out.message(schema::node::kAttribute, [&] {
          // One that came through a function's reference has another name in its source.
          writer.write_attribute(attribute);
          out.string(schema::attribute::kName, attribute.name);
        });
      }
    });
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) out.message(schema::graph::kInitializer, [&] { writer.tensors.write(inputs[i], text("x", i)); });
    }
  });
  out.message(schema::model::kOpsetImport, [&] { out.integer(schema::opset::kVersion, opset); });
  return out.finish();
}

}  // namespace ofn
