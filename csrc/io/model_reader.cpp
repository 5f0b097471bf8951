#include "io/model_reader.h"

#include "io/data_locations.h"
#include "io/schema.h"
#include "io/source.h"
#include "io/type_reader.h"
#include "io/wire.h"
#include "ir/limits.h"
#include "ir/name_map.h"
#include "ir/ordering.h"

namespace ofn {
namespace {

// Of two versions for one domain, ONNX Runtime takes the last. Answers with the default domain's other one, or 0.
int64_t read_opset(std::string_view message, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  for (const Field& item : Fields(message)) {
    if (item.number == schema::opset::kDomain) domain = schema::canonical_domain(item.bytes());
    if (item.number == schema::opset::kVersion) version = item.integer();
  }
  const int64_t earlier = std::exchange(opsets[domain], version);
  return domain.empty() && earlier != version ? earlier : 0;
}

void check_attribute_count(size_t count, std::string_view owner) {
  if (count <= limits::kAttributes) return;
  throw Error("limit", text("'", owner, "' has ", count, " attributes; the limit is ", limits::kAttributes));
}

Error nested_too_deep() { return {"limit", text("subgraphs are nested over ", limits::kGraphNesting, " deep")}; }

void read_operator(const Field& item, Node& node) {
  if (item.number == schema::node::kOpType) node.op_type = item.bytes();
  if (item.number == schema::node::kDomain) node.domain = schema::canonical_domain(item.bytes());
  if (item.number == schema::node::kOverload) node.overload = item.bytes();
}

Error defined_twice(std::string_view name) {
  return {"invalid_model", text("the name '", name, "' is defined twice in one graph, and not as the same constant")};
}

// Tools that join models leave such repeats, and ONNX Runtime takes them. Data that is not loaded cannot be compared.
bool are_one_constant(const TensorPtr& one, const TensorPtr& other) try {
  if (!one || !other || one->type() != other->type() || one->shape() != other->shape()) return false;
  return !one->has_value() || !other->has_value() || identical(*one, *other);
} catch (const Declined&) {
  return false;
}

class ModelReader {
 public:
  ModelReader(Model& model, const FindData& find_data, Runtime& runtime) : model_(model), runtime_(runtime) {
    find_data_ = [&](std::string_view location, int64_t offset, int64_t size, std::string_view tensor) {
      Span data = find_data(location, offset, size, tensor);
      model.has_external_data = true;
      if (data.blob) model.stored_bytes += size;
      return data;
    };
  }

  void read() {
    namespace field = schema::model;
    std::optional<std::string_view> graph;
    std::vector<std::string_view> functions;
    for (const Field& item : Fields(model_.input->view())) {
      switch (item.number) {
        case field::kIrVersion: model_.ir_version = item.integer(); break;
        case field::kOpsetImport:
          if (const int64_t other = read_opset(item.bytes(), model_.opsets)) model_.overridden_opset = other;
          break;
        case field::kFunction: functions.push_back(item.bytes()); break;
        case field::kGraph:
          if (graph) throw Error("invalid_model", "the model has two main graphs, as if two files were joined");
          graph = item.bytes();
          break;
        case field::kTrainingInfo:
          model_.has_training_info = true;
          if (item.bytes().find("\x0a\x08location\x12") != std::string_view::npos) {
            throw Error("invalid_model", "external data inside training information is not supported");
          }
          break;
      }
    }
    if (!graph) throw Malformed{true};
    if (model_.ir_version >= 3 && model_.opsets.empty()) {
      throw Error("truncated", "the model has no opset_import, which follows the graph: the file may be truncated");
    }
    try {
      model_.graph = &read_graph(*graph, Graph::Role::kMain);
      for (const std::string_view function : functions) model_.functions.push_back(&read_function(function));
    } catch (const Malformed&) {
      throw Error("invalid_model", "the model is corrupt: a message inside it is not valid protobuf");
    }
    link_functions(model_);
  }

  const Function& read_users_function(std::string_view message) try {
    bytes_ = Blob::borrow(message);
    return read_function(message);
  } catch (const Malformed&) {
    throw Error("option", "a rule or a definition is not a valid FunctionProto");
  } catch (const Error& error) {
    throw Error("option", text("in a rule or a definition, ", error.message));
  }

 private:
  // One graph being read.
  struct Scope {
    Graph& graph;
    NameMap<Value*> values = {};
    Dependencies dependencies = {};
    Node* reading = nullptr;
  };

  Span span(std::string_view part) const { return Span::within(bytes_, part); }

  Value* define(std::string_view name) {
    Scope& scope = scopes_.back();
    Value*& value = scope.values[name];
    if (value) throw defined_twice(name);
    return value = &model_.new_value(scope.graph, name);
  }

  Value* local(std::string_view name) {
    Value* const* found = scopes_.back().values.find(name);
    return found ? *found : nullptr;
  }

  Value* in_any_scope(std::string_view name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (Value* const* found = scope->values.find(name)) return *found;
    }
    return nullptr;
  }

  void keep_name(std::string_view name) {
    if (Value* value = in_any_scope(name)) value->keeps_name = true;
  }

  Value* use(std::string_view name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      Value* const* found = scope->values.find(name);
      if (!found) continue;
      const Node* producer = (*found)->producer;
      if (producer && scope->reading) scope->dependencies.emplace_back(scope->reading, producer);
      return *found;
    }
    const Node* reader = scopes_.back().reading;
    throw Error("invalid_model", reader ? text("node '", reader->label(), "' reads '", name, "', which nothing defines")
                                        : text("nothing defines the output '", name, "'"));
  }

  std::pair<std::string_view, Declaration*> read_declaration(std::string_view message) {
    Declaration& declaration = model_.new_declaration();
    declaration.source = message;
    std::string_view name;
    for (const Field& item : Fields(message)) {
      if (item.number == schema::value_info::kName) name = item.bytes();
      if (item.number == schema::value_info::kType) declaration.type = read_type(item.bytes());
    }
    return {name, &declaration};
  }

  void add_input(std::string_view name, Declaration* input) {
    Value& value = *define(name);
    value.is_input = true;
    value.declaration = input;
    input->value = &value;
    scopes_.back().graph.inputs.push_back(input);
  }

  void add_output(std::string_view name, Declaration* output) {
    Graph& graph = scopes_.back().graph;
    Value& value = *use(name);
    output->value = &value;
    graph.outputs.push_back(output);
    if (value.graph != &graph) return;
    value.is_output = true;
    if (!value.declaration) value.declaration = output;
  }

  void add_annotation(std::string_view name, Declaration* annotation) {
    Value* value = local(name);
    if (value && !value->declaration) value->declaration = annotation;
    annotation->value = value;
    scopes_.back().graph.annotations.push_back(annotation);
  }

  void add_initializer(NamedTensor initializer) {
    Value* value = local(initializer.name);
    if (!value) value = define(initializer.name);
    if (!value->initializer) {
      scopes_.back().graph.initializers.push_back(value);
    } else if (!are_one_constant(value->initializer, initializer.tensor)) {
      throw defined_twice(initializer.name);
    }
    value->initializer = std::move(initializer.tensor);
  }

  // Null unless the message is a Constant node with one output.
  TensorPtr constant_in(std::string_view message) {
    Node node;
    TensorPtr contents;
    int64_t outputs = 0;
    for (const Field& item : Fields(message)) {
      read_operator(item, node);
      outputs += item.number == schema::node::kOutput;
    }
    if (node.op_type != "Constant" || !node.domain.empty() || outputs != 1) return nullptr;
    for (const Field& item : Fields(message)) {
      if (item.number == schema::node::kAttribute) contents = read_attribute(item.bytes(), nullptr).as_constant();
    }
    return contents;
  }

  void check_repeats(const Value& value, std::string_view node) {
    const TensorPtr earlier = value.producer ? constant_in(value.producer->source) : value.initializer;
    if (!are_one_constant(earlier, constant_in(node))) throw defined_twice(value.name);
  }

  // Outputs are defined before any input is looked up, so that the nodes may come in any order.
  void add_nodes(const std::vector<std::string_view>& messages) {
    Scope& scope = scopes_.back();
    scope.values.reserve(scope.values.size() + messages.size());
    scope.graph.nodes.reserve(messages.size());
    for (const std::string_view message : messages) {
      if (const Node& node = read_node_header(message); node.graph) scope.graph.nodes.push_back(&node);
    }
    for (const Node* listed : scope.graph.nodes) {
      Node* node = scope.reading = &model_.all_nodes()[listed->id];
      bool names_its_values = false;
      for (const Field& item : Fields(node->source)) {
        if (item.number == schema::node::kInput)
          node->inputs.push_back(item.bytes().empty() ? nullptr : use(item.bytes()));
        if (item.number == schema::node::kAttribute) node->attributes.push_back(read_attribute(item.bytes(), node));
        if (item.number == schema::node::kDeviceConfiguration) names_its_values = true;
      }
      if (names_its_values) keep_names_around(*node);
      if (node->id % 4096 == 4095) runtime_.poll();
    }
    scope.reading = nullptr;
    sort_nodes(scope.graph, scope.dependencies);
  }

  void keep_names_around(const Node& node) {
    for (const auto* side : {&node.inputs, &node.outputs}) {
      for (const Value* value : *side) {
        if (value) keep_name(value->name);
      }
    }
  }

  // A Constant that repeats another leaves its graph.
  const Value* define_output(std::string_view name, Node& producer) {
    if (name.empty()) return nullptr;
    Scope& scope = scopes_.back();
    Value*& value = scope.values[name];
    if (value) {
      check_repeats(*value, producer.source);
      producer.graph = nullptr;
      return nullptr;
    }
    value = &model_.new_value(scope.graph, name);
    value->producer = &producer;
    value->place = uint32_t(producer.outputs.size());
    return value;
  }

  Node& read_node_header(std::string_view message) {
    namespace field = schema::node;
    Node& node = model_.new_node(&scopes_.back().graph);
    node.source = message;
    size_t inputs = 0, attributes = 0;
    for (const Field& item : Fields(message)) {
      switch (item.number) {
        case field::kInput: ++inputs; break;
        case field::kAttribute: ++attributes; break;
        case field::kName: node.name = item.bytes(); break;
        case field::kOutput: node.outputs.push_back(define_output(item.bytes(), node)); break;
        default: read_operator(item, node);
      }
    }
    check_attribute_count(attributes, node.name.empty() ? node.op_type : node.name);
    node.inputs.reserve(inputs);
    node.attributes.reserve(attributes);
    return node;
  }

  // Without a node, this is a function's default, whose graphs belong to no scope and are only copied.
  Attribute read_attribute(std::string_view message, Node* node) {
    namespace field = schema::attribute;
    Attribute attribute;
    attribute.source = message;
    for (const Field& item : Fields(message)) {
      switch (item.number) {
        case field::kName: attribute.name = item.bytes(); break;
        case field::kKind: attribute.kind = Attribute::Kind(int32_t(item.integer())); break;
        case field::kReference: attribute.reference = item.bytes(); break;
        case field::kFloat: attribute.real = item.real(); break;
        case field::kInt: attribute.integer = item.integer(); break;
        case field::kString: attribute.string = item.bytes(); break;
        case field::kFloats: item.append_to(attribute.floats); break;
        case field::kInts: item.append_to(attribute.ints); break;
        case field::kStrings: attribute.strings.push_back(item.bytes()); break;
        case field::kTypeProto:
        case field::kTypeProtos: attribute.types.push_back(read_type(item.bytes())); break;
        case field::kTensor:
        case field::kTensors:
          attribute.tensors.push_back(read_tensor(span(item.bytes()), find_data_, runtime_).tensor);
          break;
        case field::kSparseTensor:
        case field::kSparseTensors:
          attribute.tensors.push_back(read_sparse_tensor(span(item.bytes()), find_data_, runtime_).tensor);
          break;
        case field::kGraph:
        case field::kGraphs:
          if (!node && names_a_data_file(item.bytes()))
            throw Error("invalid_model", "external data inside a function's default graph is not supported");
          if (!node) break;
          attribute.graphs.push_back(&read_graph(item.bytes(), Graph::Role::kSubgraph));
          node->has_subgraphs = true;
          break;
      }
    }
    return attribute;
  }

  Graph& enter(std::string_view message, Graph::Role role) {
    if (scopes_.size() > limits::kGraphNesting) throw nested_too_deep();
    Graph& graph = model_.new_graph();
    graph.role = role;
    graph.source = message;
    scopes_.push_back({graph});
    return graph;
  }

  void keep_quantization_names(std::string_view message) {
    for (const Field& item : Fields(message)) {
      if (item.number == schema::quantization::kTensorName) keep_name(item.bytes());
      if (item.number == schema::quantization::kParameter) keep_name(read_entry(item.bytes()).second);
    }
  }

  Graph& read_graph(std::string_view message, Graph::Role role) {
    namespace field = schema::graph;
    Graph& graph = enter(message, role);
    std::vector<std::string_view> parts[field::kSparseInitializer + 1];
    for (const Field& item : Fields(message)) {
      const bool wanted = item.number == field::kNode || item.number == field::kInitializer ||
                          (item.number >= field::kInput && item.number <= field::kSparseInitializer);
      if (wanted) parts[item.number].push_back(item.bytes());
    }
    const auto declare = [&](uint32_t number, auto add) {
      for (const std::string_view part : parts[number]) {
        const auto [name, declaration] = read_declaration(part);
        (this->*add)(name, declaration);
      }
    };
    declare(field::kInput, &ModelReader::add_input);
    for (const auto part : parts[field::kInitializer]) add_initializer(read_tensor(span(part), find_data_, runtime_));
    for (const auto part : parts[field::kSparseInitializer]) {
      add_initializer(read_sparse_tensor(span(part), find_data_, runtime_));
    }
    add_nodes(parts[field::kNode]);
    declare(field::kOutput, &ModelReader::add_output);
    declare(field::kValueInfo, &ModelReader::add_annotation);
    for (const auto part : parts[field::kQuantization]) keep_quantization_names(part);
    scopes_.pop_back();
    return graph;
  }

  // What such a graph calls and reads must stay.
  void note_default_graphs(std::string_view attribute, Function& function, int depth) {
    if (depth > limits::kGraphNesting) throw nested_too_deep();
    for (const Field& graph : Fields(attribute)) {
      if (graph.number != schema::attribute::kGraph && graph.number != schema::attribute::kGraphs) continue;
      for (const Field& part : Fields(graph.bytes())) {
        if (part.number == schema::graph::kOutput) keep_name(read_declaration(part.bytes()).first);
        if (part.number != schema::graph::kNode) continue;
        Node& node = model_.new_node(nullptr);
        function.nodes_in_defaults.push_back(&node);
        for (const Field& item : Fields(part.bytes())) {
          read_operator(item, node);
          if (item.number == schema::node::kInput) keep_name(item.bytes());
          if (item.number == schema::node::kAttribute) note_default_graphs(item.bytes(), function, depth + 1);
        }
      }
    }
  }

  const Function& read_function(std::string_view message) {
    namespace field = schema::function;
    Function& function = model_.new_function();
    function.body = &enter(message, Graph::Role::kFunction);
    std::vector<std::string_view> nodes, outputs, annotations;
    for (const Field& item : Fields(message)) {
      switch (item.number) {
        case field::kName: function.name = item.bytes(); break;
        case field::kDomain: function.domain = schema::canonical_domain(item.bytes()); break;
        case field::kOverload: function.overload = item.bytes(); break;
        case field::kOpsetImport: read_opset(item.bytes(), function.opsets); break;
        case field::kDefault: function.defaults.push_back(read_attribute(item.bytes(), nullptr)); break;
        case field::kInput: add_input(item.bytes(), &model_.new_declaration()); break;
        case field::kOutput: outputs.push_back(item.bytes()); break;
        case field::kNode: nodes.push_back(item.bytes()); break;
        case field::kValueInfo: annotations.push_back(item.bytes()); break;
      }
    }
    check_attribute_count(function.defaults.size(), function.name);
    add_nodes(nodes);
    for (const Attribute& attribute : function.defaults) note_default_graphs(attribute.source, function, 0);
    for (const std::string_view annotation : annotations) {
      const auto [name, declaration] = read_declaration(annotation);
      add_annotation(name, declaration);
    }
    for (const std::string_view name : outputs) add_output(name, &model_.new_declaration());
    scopes_.pop_back();
    return function;
  }

  Model& model_;
  std::shared_ptr<const Blob> bytes_ = model_.input;
  Runtime& runtime_;
  FindData find_data_;
  std::deque<Scope> scopes_;
};

// Whether the bytes open as every writer's models do: an IR version, then another field of a model.
bool opens_like_a_model(std::string_view bytes) {
  constexpr std::string_view kNextTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return bytes[0] == '\x08' &&
         (bytes.size() < 3 || (uint8_t(bytes[1]) < 0x80 && kNextTags.find(bytes[2]) != kNextTags.npos));
}

}  // namespace

std::unique_ptr<Model> read_model(std::shared_ptr<const Blob> input, const FindData& find_data, Runtime& runtime) {
  const std::string_view bytes = input->view();
  if (bytes.empty()) throw Error("empty", "the file is empty");
  if (is_lfs_pointer(bytes)) throw Error("lfs_pointer", "this is a Git LFS pointer, not the model; run `git lfs pull`");
  auto model = std::make_unique<Model>();
  model->stored_bytes = input->size();
  model->input = std::move(input);
  try {
    ModelReader(*model, find_data, runtime).read();
  } catch (const Malformed& malformed) {
    if (!opens_like_a_model(bytes)) throw Error("not_onnx", "this is not an ONNX model");
    if (!malformed.ends_early) throw Error("invalid_model", "the model is corrupt: it is not valid protobuf");
    throw Error("truncated",
                text("the model is truncated after ", bytes.size(), " bytes; was its download cut short?"));
  }
  return model;
}

void read_users_functions(Model& model, const UsersFunctions& functions, Runtime& runtime) {
  const FindData refuse_data = [](std::string_view, int64_t, int64_t, std::string_view) -> Span {
    throw Error("option", "a tensor is in another file");
  };
  ModelReader reader(model, refuse_data, runtime);
  for (const std::string& bytes : functions.definitions)
    model.definitions.push_back(&reader.read_users_function(bytes));
  for (const auto& [find, put] : functions.rules) {
    model.rules.push_back(&reader.read_users_function(find));
    model.rules.push_back(&reader.read_users_function(put));
  }
  link_definitions(model);
}

}  // namespace ofn
