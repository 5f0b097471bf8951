#include "passes/precision/change_precision.h"

#include <unordered_map>

#include "ops/cast.h"
#include "passes/precision/fewest_casts.h"
#include "passes/precision/needs.h"

namespace ofn {
namespace {

// The attribute by which an operator states the type of its result.
std::string_view attribute_of_type(const Unit& unit) {
  if (unit.is("Cast")) return "to";
  if (unit.node->find("output_dtype")) return "output_dtype";
  return unit.is("RandomNormal RandomUniform SequenceEmpty") || unit.node->find("dtype") ? "dtype" : "";
}

class Conversion {
 public:
  Conversion(Session& session, const Wiring& wiring) : session_(session), editor_(session.editor), wiring_(wiring) {}

  void carry_out() {
    for (const Unit& unit : wiring_.units) {
      if (!unit.why_kept && !unit.gives.empty() && !unit.node->has_subgraphs) restate_type(unit);
    }
    for (const Wire& wire : wiring_.wires) convert(wire);
    for_each_graph(*session_.model.graph, [&](const Graph& graph) { place_casts(graph); });
    for_each_declaration(*session_.model.graph, [&](const Declaration& declaration) {
      if (!declaration.value || !is_known(types_.at(*declaration.value))) return;
      DeclaredType type = declaration.type, *inner = &type;
      while (!inner->element.empty()) inner = &inner->element[0];
      if (is_known(inner->elem)) inner->elem = types_.at(*declaration.value);
      editor_.retype(declaration, std::move(type));
    });
  }

 private:
  ElemType type_at(int unit) const { return unit >= 0 && !wiring_.units[unit].why_kept ? wiring_.to : wiring_.from; }

  TensorPtr converted(const TensorPtr& tensor) const {
    return std::make_shared<Tensor>(wiring_.to, tensor->shape(), conversion_of(tensor, wiring_.to), session_.runtime);
  }

  void restate_type(const Unit& unit) {
    const Node& node = *unit.node;
    if (unit.is("ConstantOfShape")) {
      const Attribute* fill = node.find("value");
      editor_.set_attribute(
          node, Attribute::of_tensor("value", fill && !fill->tensors.empty() ? converted(fill->tensors[0])
                                                                             : Tensor::of(wiring_.to, {1}, Ints{0})));
    } else if (const std::string_view name = attribute_of_type(unit); !name.empty()) {
      editor_.set_attribute(node, Attribute::of_int(name, int64_t(wiring_.to)));
    }
  }

  // A weight that anything needs in the old type is stored in that, and cast for the rest.
  ElemType own_type(const Wire& wire) const {
    if (!wire.weight) return type_at(wire.giver);
    const auto takes = [&](ElemType type) {
      return std::ranges::any_of(wire.readers, [&](const Wire::Reader& reader) {
        return reader.unit != Wire::kAnyType && type_at(reader.unit) == type;
      });
    };
    return takes(wiring_.to) && !takes(wiring_.from) ? wiring_.to : wiring_.from;
  }

  void convert(const Wire& wire) {
    const Value& value = *wire.value;
    const ElemType own = types_[value] = own_type(wire);
    if (wire.weight && own == wiring_.to) store(value, converted(wire.weight));
    const Value *in_old_type = own == wiring_.from ? &value : nullptr,
                *in_new_type = own == wiring_.to ? &value : nullptr;
    const bool is_rounded = session_.profile.precision->rounds_as_before && !wire.weight && wire.can_be_cast &&
                            in_new_type && is_read(&value);
    if (is_rounded) {
      in_old_type = cast(value, value, wiring_.from);
      in_new_type = cast(value, *in_old_type, wiring_.to);
    }
    for (const auto& [use, unit] : wire.readers) {
      const ElemType wanted = unit == Wire::kAnyType ? own : type_at(unit);
      const Value*& result = wanted == wiring_.from ? in_old_type : in_new_type;
      if (!result) result = cast(value, before_its_cast(value), wanted);
      if (result != &value) editor_.redirect(*use, *result);
    }
  }

  void store(const Value& weight, TensorPtr tensor) {
    if (!weight.producer) return editor_.set_initializer(weight, std::move(tensor));
    editor_.erase_attribute(*weight.producer, weight.producer->attributes[0].name);
    editor_.set_attribute(*weight.producer, Attribute::of_tensor("value", std::move(tensor)));
  }

  // So that no Cast follows another.
  const Value& before_its_cast(const Value& value) const {
    const Value* source = value.producer && value.producer->is("Cast") ? value.producer->input(0) : nullptr;
    const bool is_new_or_plain =
        source && (is_known(types_.at(*source)) || is_arithmetic(session_.analysis.facts(*source).type.elem));
    return is_new_or_plain ? *source : value;
  }

  // It will stand right after the node that gives `place`.
  const Value* cast(const Value& place, const Value& source, ElemType type) {
    const Node& node = editor_.draft(*place.graph, session_.model.opsets,
                                     {"Cast", {&source}, {Attribute::of_int("to", int64_t(type))}}, nullptr);
    editor_.start_reading(node);
    casts_[place.producer ? static_cast<const void*>(place.producer) : place.graph].push_back(&node);
    types_[*node.output()] = type;
    return node.output();
  }

  void place_casts(const Graph& graph) {
    const auto append_casts_after = [&](const void* place) {
      const auto found = casts_.find(place);
      for (size_t index = 0; found != casts_.end() && index < found->second.size(); ++index)
        editor_.append(*found->second[index]);
    };
    const std::vector<const Node*> nodes = editor_.take_nodes(graph);
    append_casts_after(&graph);
    for (const Node* node : nodes) {
      editor_.append(*node);
      append_casts_after(node);
    }
  }

  Session& session_;
  Editor& editor_;
  const Wiring& wiring_;
  SideTable<Value, ElemType> types_;
  std::unordered_map<const void*, std::vector<const Node*>> casts_;  // by the node or the graph whose values they cast
};

void keep_what_is_named(const Precision& precision, Wiring& wiring) {
  for (Unit& unit : wiring.units) {
    const auto keep_if_named = [&](std::string_view name) {
      if (const auto found = precision.kept.find(name); found != precision.kept.end()) unit.keep(found->second.c_str());
    };
    keep_if_named(unit.node->op_type);
    keep_if_named(unit.node->name);
    if (!unit.node->domain.empty()) keep_if_named(text(unit.node->domain, ".", unit.node->op_type));
    for (const Value* output : unit.node->outputs) {
      if (output) keep_if_named(output->name);
    }
  }
}

// The rest may keep its type to save a Cast.
bool is_worth_a_cast(const Wiring& wiring, const Unit& unit) {
  const auto is_trained = [&](int wire) {
    return wiring.wires[wire].weight && wiring.wires[wire].weight->count() >= Precision::kFewestWeights;
  };
  return wiring.to == ElemType::kFloat || unit.is_layer() || std::ranges::any_of(unit.reads, is_trained);
}

// Answers whether the model has the old type at all.
bool convert_type(Session& session, ElemType from, ElemType to) {
  Wiring wiring(session.analysis, from, to);
  if (wiring.wires.empty()) return false;
  if (width(to) < 4) keep_what_is_named(*session.profile.precision, wiring);
  keep_what_needs_the_wide_type(session.analysis, wiring);
  std::vector<bool> must_change;
  for (const Unit& unit : wiring.units) must_change.push_back(is_worth_a_cast(wiring, unit));
  keep_what_saves_casts(wiring, must_change);
  const Node* last = nullptr;
  for (const Unit& unit : wiring.units) {
    if (unit.why_kept && std::exchange(last, unit.node) != unit.node)
      session.kept_in_old_type.push_back({unit.node, unit.why_kept});
    if (unit.why_kept) continue;
    session.count("change_precision", unit.node->op_type);
    for (const Value* output : unit.node->outputs) {
      if (output) session.name_before_conversion[*unit.node] = output->name;
    }
  }
  Conversion(session, wiring).carry_out();
  verify(session.model, "changing the precision");
  return true;
}

}  // namespace

void change_precision(Session& session) {
  using enum ElemType;
  const ElemType wanted = session.profile.precision->type;
  if (wanted == kBfloat16 && default_opset(session.model.opsets) < 13)
    throw Error("option", "bfloat16 needs opset 13, and its Conv opset 22; raise the opset with --opset");
  if (session.model.has_training_info) throw Error("option", "a model with training information keeps its precision");
  session.was_lowered = true;
  for (const ElemType other : {kDouble, kFloat16, kBfloat16}) {
    if (other != wanted && convert_type(session, other, kFloat)) session.analysis.walk_model();
  }
  if (wanted != kFloat) convert_type(session, kFloat, wanted);
}

}  // namespace ofn
