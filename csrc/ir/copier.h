// Copies of nodes and bodies, which read the values that stand for the ones that their originals read.
//
// A copy is a draft: it is in no graph's list and is nobody's reader, until the Editor makes it one.
#pragma once

#include <unordered_map>

#include "ir/editor.h"

namespace ofn {

// What a copy of a body keeps: one flag for each input and each output.
struct BodyParts {
  std::vector<bool> inputs, outputs;
};

class Copier {
 public:
  // What a copy's `origin` is.
  enum class Origin {
    kOriginal,  // the node that it copies
    kCall,      // the call, since the original is of another model
  };

  Copier(Editor& editor, const Opsets& opsets, Origin origin) : editor_(editor), opsets_(opsets), origin_(origin) {}

  // The function's inputs and its references to attributes become those of `call`.
  void enter(const Node& call, const Function& function);
  void bind(const Value& old, const Value* now) { bound_[&old] = now; }
  // The value itself, if nothing stands for it.
  const Value* find(const Value* old) const;

  // Is shown each copy of a node, also within a body, and may change its attributes.
  std::function<void(const Node&, Attributes&)> adjust;

  // These bind the results.
  const Node& copy(const Node& node, const Graph& into);
  const Node& copy_as_constant(const Value& initializer, const Graph& into);
  // Leaves out the nodes and initializers that are bound already.
  const Graph& copy(const Graph& body, const BodyParts& kept);

 private:
  Value& copy(const Value& value, const Graph& into);
  const Declaration* copy(const Declaration& declaration);
  std::optional<Attribute> copy(const Attribute& attribute);

  Editor& editor_;
  const Opsets& opsets_;
  Origin origin_;
  const Node* call_ = nullptr;
  const Function* function_ = nullptr;
  std::unordered_map<const Value*, const Value*> bound_;
};

}  // namespace ofn
