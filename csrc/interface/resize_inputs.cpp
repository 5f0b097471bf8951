// Another height, width or length for an input whose size was fixed.
//
// The model is analysed at the old sizes and at the new. A node that now fails is easy to name. The danger is one that
// still runs with a number that was made for the old size, so each node that reads a changed axis is asked about that.
#include <cmath>
#include <numeric>
#include <set>

#include "analysis/control_flow.h"
#include "interface/interface.h"
#include "ops/slice.h"
#include "ops/window.h"

namespace ofn {
namespace {

using Sizes = std::vector<double>;

// Sizes that stay open get some number, the same in both analyses.
double some_value(Dim dim) {
  constexpr double kOpenSize = 1 << 10;
  const Expr* expr = dim.expr();
  if (!expr || expr->kind == Expr::Kind::kSymbol) return dim.is_constant() ? double(dim.value()) : kOpenSize;
  double value = 0;
  for (const Term& term : expr->terms) {
    double part = double(term.coefficient);
    for (const Expr* factor : term.factors) part *= some_value(Dim::of(*factor));
    value += part;
  }
  if (expr->kind == Expr::Kind::kPolynomial) return value;
  const double a = some_value(expr->operands[0]), b = some_value(expr->operands[1]);
  if (expr->kind == Expr::Kind::kFloorDiv) return std::floor(a / b);
  return expr->kind == Expr::Kind::kMin                ? std::min(a, b)
         : expr->kind == Expr::Kind::kOrElse && a != 0 ? a
                                                       : std::max(a, b);
}

Sizes some_values(const Shape& dims) {
  Sizes sizes;
  for (const Dim dim : dims) sizes.push_back(some_value(dim));
  return sizes;
}

// What one analysis knows of a value.
struct Seen {
  std::optional<Sizes> shape, elements;
  TensorPtr constant;

  static Seen of(const Facts& facts) {
    Seen seen{{}, {}, facts.constant};
    if (facts.type.shape) seen.shape = some_values(*facts.type.shape);
    if (facts.elements) seen.elements = some_values(*facts.elements);
    return seen;
  }
};

class ResizeCheck {
 public:
  explicit ResizeCheck(const Analysis& analysis) : analysis_(analysis) {
    for_each_graph(*analysis.model.graph, [&](const Graph& graph) {
      for_each_value(graph, [&](const Value& value) { old_[value] = Seen::of(analysis.facts(value)); });
      for (const Node* node : graph.nodes) failed_before_[*node] = analysis.obstacle(*node).is_failure();
    });
  }

  // Once the analysis has seen the new sizes.
  void check(const Graph& graph) {
    for (const Declaration* input : graph.inputs) note(*input->value, false);
    for (const Node* node : graph.nodes) {
      bool is_touched = false;
      for_each_read(*node, [&](const Value& value) { is_touched |= follows_.at(value) || has_new_shape(value); });
      const Graph* live = node->is("If") ? live_branch(analysis_.op(*node)) : nullptr;
      node->for_each_subgraph([&](const Graph& body) {
        if (!live || live == &body) check(body);
      });
      if (is_touched) check(*node);
      if (node->rule && node->output() && holds_old_size(*node))
        throw refusal(*node, "it computes with a number that is the old size");
      for (const Value* output : node->outputs) {
        if (output) note(*output, is_touched);
      }
    }
  }

 private:
  Sizes before(const Value* value) const { return old_.at(*value).shape.value_or(Sizes{}); }
  Sizes now(const Value* value) const { return some_values(analysis_.facts(*value).type.shape.value_or(Shape{})); }
  bool has_new_shape(const Value& value) const { return before(&value) != now(&value); }
  bool has_new_size(const Value* value, size_t axis) const { return before(value).at(axis) != now(value).at(axis); }
  // Whether it is a constant that knows nothing of the new sizes.
  bool is_fixed(const Value* value) const { return value && analysis_.facts(*value).constant && !follows_.at(*value); }

  void note(const Value& value, bool is_touched) {
    const Seen &old = old_.at(value), seen = Seen::of(analysis_.facts(value));
    const bool is_small = old.constant && seen.constant && seen.constant->count() <= limits::kSymbolicElements;
    follows_[value] = is_touched && (is_small ? !identical(*old.constant, *seen.constant)
                                              : seen.constant || old.elements != seen.elements);
    for (size_t axis = 0; old.shape && seen.shape && axis < std::min(old.shape->size(), seen.shape->size()); ++axis) {
      if (has_new_size(&value, axis)) (value.is_input ? old_input_sizes_ : old_sizes_).insert((*old.shape)[axis]);
    }
  }

  Error refusal(const Node& node, std::string_view why) const {
    std::string constants;
    for (const Value* input : node.inputs) {
      if (is_fixed(input) && !input->name.empty() && constants.size() < 200)
        constants += text(constants.empty() ? " (it reads '" : "', '", input->name);
    }
    return Error("size", text(node.op_type, " '", node.label(), "' cannot take the new size: ", why, constants,
                              constants.empty() ? "" : "')"));
  }

  void check(const Node& node) const {
    const auto refuse = [&](std::string_view why) { return refusal(node, why); };
    const Obstacle& obstacle = analysis_.obstacle(node);
    if (obstacle.is_failure() && !failed_before_.at(node)) throw refuse(text("it would fail, since ", obstacle.why));
    if (obstacle.is_failure()) return;
    if (!node.rule) throw refuse("it is an operator that we do not know");
    for (const Value* output : node.outputs) {
      if (!is_read(output) || analysis_.facts(*output).type.kind != TypeKind::kTensor) continue;
      if (!analysis_.facts(*output).type.shape) throw refuse("the shape of its result is unknown");
      if (before(output).size() != now(output).size()) throw refuse("its result would have another rank");
    }
    if (!node.input(0) || !node.output() || node.has_subgraphs) return;
    if (const char* why = made_for_old_size(node)) throw refuse(why);
  }

  const char* made_for_old_size(const Node& node) const {
    const Value* x = node.input(0);
    if (node.rule->has(kElementwise) || node.is("Expand"))
      return is_newly_stretched(node) ? "a size that was made for the old one would be stretched" : nullptr;
    if (!has_new_shape(*x)) return nullptr;
    if (node.is("Reshape") && is_cut_elsewhere(node)) return "its target was made for the old size";
    if (node.is("Resize") && node.input(3) && !follows_.at(*node.input(3)))
      return "its sizes were made for the old input";
    if (node.is("Slice") && has_old_bounds(node)) return "its bounds were made for the old size";
    if (node.find("kernel_shape") || node.is("Conv"))
      return covers_old_image(node) ? "its window was made to cover the old size" : nullptr;
    if (node.is("TopK") && !has_new_shape(*node.output()) && before(x) == before(node.output()))
      return "its k is the old size";
    return has_old_indices(node) ? "its positions were made for the old size" : nullptr;
  }

  // An axis that has become 1 meets one that has kept its size.
  bool is_newly_stretched(const Node& node) const {
    const Sizes old_result = before(node.output()), result = now(node.output());
    return std::ranges::any_of(node.inputs, [&](const Value* input) {
      const Sizes old = input ? before(input) : Sizes{}, own = input ? now(input) : Sizes{};
      for (size_t back = 1; back <= std::min({old.size(), own.size(), result.size()}); ++back) {
        const bool was_whole = old[old.size() - back] == old_result[result.size() - back];
        if (was_whole && old[old.size() - back] != 1 && own[own.size() - back] != result[result.size() - back])
          return true;
      }
      return false;
    });
  }

  // A sum that is divided by its old count, a flat position by the old width, or a box by the old image.
  bool holds_old_size(const Node& node) const {
    constexpr double kLeastTellingSize = 16;
    const Facts& result = analysis_.facts(*node.output());
    // Arithmetic on sizes is not asked, since it follows them. Nor is that on weights.
    const bool is_on_sizes = result.elements && std::ranges::all_of(*result.elements, follows_from_inputs);
    if (!lists("Clip Div Min Mod Mul", node.op_type) || result.constant || is_on_sizes) return false;
    std::set<double> telling;
    for (const double size : old_input_sizes_) {
      if (size >= kLeastTellingSize) telling.insert(size);
    }
    if (is_integer(result.type.elem) && !node.is("Mul")) {
      telling.insert(old_sizes_.begin(), old_sizes_.end());
      telling.insert(old_input_sizes_.begin(), old_input_sizes_.end());
    }
    const auto count = [](const Sizes& sizes) {
      return std::reduce(sizes.begin(), sizes.end(), 1.0, std::multiplies{});
    };
    for (const Value* input : node.inputs) {
      const Node* sum = input ? input->producer : nullptr;
      if (!sum || !sum->op_type.starts_with("ReduceSum")) continue;
      const double terms = count(before(sum->input(0))) / count(before(input));
      if (terms != count(now(sum->input(0))) / count(now(input))) telling.insert({terms, terms - 1, 1 / terms});
    }
    telling.erase(0);
    telling.erase(1);
    return std::ranges::any_of(node.inputs, [&](const Value* input) {
      const TensorPtr tensor = is_fixed(input) ? analysis_.facts(*input).constant : nullptr;
      if (!tensor || tensor->count() > 4 || !is_real(tensor->type())) return false;
      return std::ranges::any_of(tensor->values<double>(), [&](double number) {
        return std::ranges::any_of(telling, [&](double size) { return float(size) == float(number); });
      });
    });
  }

  // A -1 may take up the new size only for axes that it held already. No size that stays may have a part in them.
  bool is_cut_elsewhere(const Node& node) const {
    const Value *x = node.input(0), *result = node.output();
    const auto target = elements_of(analysis_.facts(*node.input(1)));
    const size_t rest = target ? std::ranges::find(*target, Dim(-1)) - target->begin() : 0;
    if (!target) return true;
    if (rest == target->size() || !has_new_size(result, rest))
      return !follows_.at(*node.input(1)) && !has_new_shape(*result);
    const auto extent = [](const Sizes& sizes, size_t axis) {
      const double start = std::reduce(sizes.begin(), sizes.begin() + axis, 1.0, std::multiplies{});
      return std::pair(start, start * sizes[axis]);
    };
    const auto overlap = [&](const Sizes& from, size_t one, const Sizes& to, size_t other) {
      const auto a = extent(from, one), b = extent(to, other);
      return std::max(a.first, b.first) < std::min(a.second, b.second);
    };
    for (size_t one = 0; one < now(x).size(); ++one) {
      for (size_t other = 0; has_new_size(x, one) && other < now(result).size(); ++other) {
        if (has_new_size(result, other)) continue;
        if (overlap(before(x), one, before(result), other) || overlap(now(x), one, now(result), other)) return true;
      }
    }
    return false;
  }

  // Bounds at the edges mean the same at any size: the first or the last element, or all but a few.
  bool has_old_bounds(const Node& node) const {
    const auto slices = slice_arguments(analysis_.op(node));
    if (!slices) return true;
    const bool are_computed = node.input(2) && (follows_.at(*node.input(1)) || follows_.at(*node.input(2)));
    return !are_computed && std::ranges::any_of(*slices, [&](const AxisSlice& slice) {
      if (!has_new_size(node.input(0), slice.axis)) return false;
      const double old = before(node.input(0))[slice.axis];
      const auto is_at_an_edge = [&](Dim bound, bool is_end) {
        const double distance = std::fabs(some_value(bound));
        const bool counts_from_its_edge = (some_value(bound) < 0) == (is_end == prove_less(0, slice.step));
        return distance >= 1e6 || distance <= 1 || (counts_from_its_edge && 2 * distance < old);
      };
      return !is_at_an_edge(slice.start, false) || !is_at_an_edge(slice.end, true) || (old == 1 && slice.end.is(1));
    });
  }

  bool covers_old_image(const Node& node) const {
    const Sizes image = before(node.input(0)), weight = node.is("Conv") ? before(node.input(1)) : Sizes{};
    if (node.is("ConvTranspose") || image.size() < 3) return node.find("output_shape");
    const Window window(node, image.size() - 2);
    const Ints kernel = node.ints_or("kernel_shape");
    for (size_t axis = 2; axis < image.size(); ++axis) {
      const double length = kernel.empty() ? weight.at(axis) : double(kernel.at(axis - 2));
      const bool is_padded = window.is_same() || !window.padding_of(axis - 2).is(0);
      if (has_new_size(node.input(0), axis) && length == image[axis] && length > 1 && !is_padded) return true;
    }
    return false;
  }

  bool has_old_indices(const Node& node) const {
    if (!is_fixed(node.input(1))) return false;
    if (node.is("GridSample")) return true;
    const TensorPtr& indices = analysis_.facts(*node.input(1)).constant;
    if (node.is("GatherND") || node.is("ScatterND")) {
      const int64_t named = node.int_or("batch_dims", 0) + indices->shape().back();
      return std::ranges::any_of(all_axes(named), [&](size_t axis) { return has_new_size(node.input(0), axis); });
    }
    if (node.is("GatherElements") || node.op_type.starts_with("Scatter")) return true;
    if (!node.is("Gather") ||
        !has_new_size(node.input(0), checked_axis(node.int_or("axis", 0), now(node.input(0)).size())))
      return false;
    return indices->count() != 1 || std::abs(indices->values<double>()[0] + 0.5) != 0.5;
  }

  const Analysis& analysis_;
  SideTable<Value, Seen> old_;
  SideTable<Node, bool> failed_before_;
  SideTable<Value, bool> follows_;  // its numbers come from the sizes that change
  std::set<double> old_input_sizes_, old_sizes_;
};

}  // namespace

void resize_inputs(Session& session, const SizeChanges& changes) {
  if (changes.resized.empty()) return;
  session.analysis.walk_model();
  ResizeCheck check(session.analysis);
  for (const auto& [input, type] : changes.resized) session.editor.retype(*input, type);
  session.analysis.walk_model();
  try {
    check.check(*session.model.graph);
  } catch (const Declined& declined) {
    throw Error("size", text("the new size cannot be proved to fit: ", declined.why));
  } catch (const WouldFail& failure) {
    throw Error("size", text("the new size cannot be proved to fit: ", failure.why));
  }
}

}  // namespace ofn
