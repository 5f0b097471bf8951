// The only code that changes a model once it is read.
//
// It keeps every value's list of uses exact, and knows the rules of names and scope: an output keeps its name, and a
// graph returns only what it defines itself. It does not judge whether an edit keeps the answers.
#pragma once

#include "ir/graph.h"

namespace ofn {

struct NewNode {
  std::string_view op_type;
  std::vector<const Value*> inputs;
  Attributes attributes;
  size_t outputs = 1;
  std::string_view domain = {};
};

class Editor {
 public:
  // Finds the rule of a node's operator at those opsets.
  using FindRule = const OpRule* (*)(const Node&, const Opsets&);

  Editor(Model& model, FindRule find_rule);

  const Model& model() const { return model_; }

  // Making nodes. A draft has outputs, but is in no graph's list and is nobody's reader, so it can simply be forgotten.
  const Node& draft(const Graph& graph, const Opsets& opsets, NewNode contents, const Node* origin);
  void start_reading(const Node& draft);  // with the nodes of its bodies
  // For a body that is still a draft. The output keeps the other fields of `like`.
  void give_draft_an_output(const Graph& body, const Value& result, DeclaredType type, const Declaration& like);
  // The successor takes the name and the doc string.
  void pass_name_on(const Node& old, const Node& successor);
  void pass_origin_on(const Node& old, const Node& successor) { change(successor).origin = old.origin; }
  void define(const Node& draft, const Function& definition) { change(draft).definition = &definition; }
  void make_its_own_origin(const Node& node) { change(node).origin = node.id; }

  // Ordering nodes. A walk takes a graph's list, and appends each node that stays.
  std::vector<const Node*> take_nodes(const Graph& graph);
  void append(const Node& node);
  void prepend(const Graph& graph, const std::vector<const Node*>& nodes);
  // Takes erased nodes off the list.
  void close_gaps(const Graph& graph);

  // Whether `value` can be renamed to be an output of `graph`.
  static bool can_become_output(const Value& value, const Graph& graph);
  // Whether `replace` would give `replacement` the name and the declaration of `old`.
  static bool takes_name(const Value& replacement, const Value& old);
  // All that read `old` read `replacement`, which must be able to become an output if `old` is one.
  void replace(const Value& old, const Value& replacement);

  // Only that one read takes `replacement`, which must be new. An output of the model passes its name on.
  void redirect(const Use& use, const Value& replacement);

  // Puts a node at the end of the main graph, whose result takes the place of `value` among the outputs.
  void pass_output_through(const Value& value, NewNode contents);
  // Puts a node at its start, whose result takes the place of the input for all nodes.
  void pass_input_through(const Value& input, NewNode contents);

  // Nothing may read its outputs. The nodes that it alone needed go too, except Constants.
  void erase(const Node& node);
  // Drops the initializers that nothing reads, and the annotations of what is gone.
  void erase_unused_entries(const Graph& graph);
  void erase_annotations_of_the_dead(const Graph& graph);
  void keep_functions(const std::function<bool(const Function&)>& is_needed);

  // Moves what `body` defines into `graph`, and answers with its nodes. Its initializers become Constant nodes.
  std::vector<const Node*> move_contents(const Graph& body, const Graph& graph, const Opsets& opsets);

  // Constants. The old producer of the value gets an unread output in its place.
  const Node& give_constant_node(const Value& value, TensorPtr tensor, const Opsets& opsets);
  // Also for an input, which is then one no longer, and for the output of a Constant node, which is erased.
  void make_initializer(const Value& value, TensorPtr tensor);
  void set_initializer(const Value& value, TensorPtr tensor) { change(value).initializer = std::move(tensor); }
  // Gives `body` an initializer of its own, equal to an outer one, and has these reads within the body take that.
  void copy_initializer_into(const Graph& body, const Value& outer, const std::vector<const Use*>& reads);

  // The main graph's interface.
  void set_inputs(std::vector<const Declaration*> inputs);
  void set_outputs(std::vector<const Declaration*> outputs);
  void list_initializer_as_input(const Value& value, DeclaredType type);

  // Declarations. `source` is the message whose other fields the new one keeps.
  const Declaration& new_declaration(const Value& value, DeclaredType type, std::string_view source = {});
  void retype(const Declaration& declaration, DeclaredType type);
  // With `provisional`, the value does not learn of it, and `erase_provisional_annotations` takes it back.
  void annotate(const Value& value, DeclaredType type, bool provisional);
  void erase_provisional_annotations(const Graph& graph);

  // For the model and its functions. Each standard node then has a former opset, until it is replaced or that ends.
  void set_opset(int64_t opset);
  void set_ir_version(int64_t ir_version);
  // Of the domains besides the default one.
  void erase_unused_imports();
  void end_former_opset(const Node& node, const Opsets& opsets);
  void import_opset(std::string_view domain, int64_t version);
  void set_attribute(const Node& node, Attribute attribute);
  void erase_attribute(const Node& node, std::string_view name) {
    change(node).attributes = without(node.attributes, name);
  }
  void keep_name(const Value& value) { change(value).keeps_name = true; }
  void rename(const Value& value, std::string_view name) { change(value).name = name; }
  void rename(const Node& node, std::string_view name) { change(node).name = name; }
  // The text lives as long as the model.
  std::string_view keep(std::string text) { return model_.keep(std::move(text)); }

 private:
  friend class Copier;

  template <class Part>
  static Part& change(const Part& part) {
    return const_cast<Part&>(part);
  }

  static void link(Use& use, const Value& value);
  static void unlink(Use& use, const Value& value);
  void find_rules(const Graph& root, const Opsets& opsets);
  void start_reading(const Graph& graph);
  void start_reading(const Declaration& output);
  void stop_reading(const Node& node, std::vector<const Value*>& released);
  void stop_reading_outputs(const Graph& graph, std::vector<const Value*>& released);
  const Value* new_output(const Node& producer, size_t place);
  void leave_producer(const Value& value);
  const Node& new_constant_node(const Value& value, Attribute contents, const Opsets& opsets);

  Model& model_;
  FindRule find_rule_;
};

// Checks what the Editor promises, and ends the process if it does not hold. Does nothing unless the build defines
// ONNXFOLD_VERIFY, as those of the tests and the fuzzer do.
void verify(const Model& model, std::string_view after_phase);

}  // namespace ofn
