// Each need starts at some units and spreads along the wires, until an operator brings the numbers back to an ordinary
// size: a mask's -3.4e38 lasts until the Softmax, and a variance until it divides.
#include "passes/precision/needs.h"

#include <cmath>

#include "ir/magnitudes.h"

namespace ofn {
namespace {

// Added to such a number, an ordinary one loses all its digits in 16 bits. Older masks are -10,000.
constexpr double kHuge = 8192;
// A sum of more terms may overflow, or lose the small ones.
constexpr int64_t kLongSum = 256;
// A product over so few terms only spreads positions over frequencies.
constexpr int64_t kFewTerms = 4;
// magnitudes_of may take a sum of this many numbers for their largest.
constexpr double kLooseness = 4096;

constexpr std::string_view kBounding =
    "Cos Erf GroupNormalization HardSigmoid InstanceNormalization LayerNormalization Log LpNormalization "
    "RMSNormalization Sigmoid Sign SimplifiedLayerNormalization Sin Softmax Tanh";

class Needs {
 public:
  Needs(const Analysis& analysis, Wiring& wiring)
      : analysis_(analysis), units_(wiring.units), wires_(wiring.wires), wiring_(wiring) {}

  void keep_constants_out_of_range() {
    Starts huge, tiny;
    const std::vector<Magnitudes> bounds = bounds_of_weights();
    for (auto bound = bounds.begin(); const Wire& wire : wires_) {
      if (!wire.weight) continue;
      const Range range = range_of(*wire.weight, bound++->most);
      for (const auto& [use, unit] : wire.readers) {
        if (unit < 0 || !(range.is_huge || range.is_tiny || is_divisor(*use))) continue;
        if ((range.is_tiny && !is_bias_before_layers(units_[unit])) ||
            (is_divisor(*use) && has_tiny_element(*wire.weight)))
          tiny.push_back(unit);
        const bool is_too_large = units_[unit].is_layer() && use->input() < 2 ? range.overflows : range.is_huge;
        if (is_too_large && !is_idle_bound(*use, *wire.weight)) huge.push_back(unit);
      }
    }
    for (int unit = 0; unit < std::ssize(units_); ++unit) {
      const Attribute* fill = units_[unit].is("ConstantOfShape") ? units_[unit].node->find("value") : nullptr;
      if (!fill || fill->tensors.empty()) continue;
      const Range range = range_of(*fill->tensors[0]);
      if (range.is_huge || range.is_tiny) (range.is_huge ? huge : tiny).push_back(unit);
    }
    spread(huge, "a constant is too large",
           [&](const Unit& unit) { return !unit.is("Exp") && !divides_by_a_constant(unit); });
    spread(tiny, "a constant is too small", [&](const Unit& unit) { return !joins_two_tensors(unit); });
  }

  void keep_sums() {
    const auto lasts = [&](const Unit& unit) { return !joins_two_tensors(unit); };
    spread(units_that([&](const Unit& unit) { return starts_a_statistic(unit); }), "it is a statistic of a norm",
           lasts);
    const auto is_not_scaled = [&](const Unit& unit) { return !unit.is("Div Mul"); };
    spread(units_that([&](const Unit& unit) { return is_long_sum(unit); }), "it is a long sum", is_not_scaled);
    spread(units_that([](const Unit& unit) { return unit.is("Exp"); }), "it is an Exp, or follows one", lasts);
  }

  void keep_positions() {
    Starts casts = units_that([&](const Unit& unit) { return casts_large_integers(unit) || unit.is("Range"); });
    follow_pure_functions(wires_of(casts), [&](int unit) { casts.push_back(unit); });
    for (const int unit : casts) units_[unit].keep("it holds sizes or positions");
    Starts coordinates;
    for (int wire = 0; wire < std::ssize(wires_); ++wire) {
      for (const auto& [use, unit] : wires_[wire].readers) {
        if (!use->node || !reads_every_digit(*use->node, use->input())) continue;
        if (unit >= 0) units_[unit].keep(kForAngles);
        coordinates.push_back(wire);
      }
    }
    keep_sources(std::move(coordinates), kForAngles);
  }

  // An input that is added to the scores of attention may hold any mask.
  void keep_given_masks() {
    Starts inputs, masked, masks;
    for (int wire = 0; wire < std::ssize(wires_); ++wire) {
      const Value& value = *wires_[wire].value;
      if (value.is_input && !wires_[wire].weight && value.graph == analysis_.model.graph) inputs.push_back(wire);
    }
    const std::vector<bool> is_given = follow_pure_functions(std::move(inputs), [](int) {});
    for (int wire = 0; wire < std::ssize(wires_); ++wire) {
      for (const auto& [use, unit] : wires_[wire].readers) {
        if (!is_given[wire] || unit < 0 || !adds_to_scores(units_[unit], *use, is_given)) continue;
        masked.push_back(unit);
        masks.push_back(wire);
      }
    }
    spread(masked, kForMasks, [](const Unit&) { return true; });
    keep_sources(std::move(masks), kForMasks);
  }

  // Runtimes know a quantized layer by the quantizers directly around it, and a Cast would hide them.
  void keep_quantized_parts() {
    constexpr const char* kWhy = "it is quantized";
    const auto only_moves = [](const Unit& unit) {
      return unit.is("DequantizeLinear") || (unit.node->rule && unit.node->rule->has(kMovesFirst | kMovesAll | kView));
    };
    spread(units_that([](const Unit& unit) { return unit.is("DequantizeLinear"); }), kWhy, only_moves);
    Starts quantized;
    for (const int unit : units_that([](const Unit& unit) { return unit.is("DynamicQuantizeLinear QuantizeLinear"); }))
      quantized.insert(quantized.end(), units_[unit].reads.begin(), units_[unit].reads.end());
    keep_sources(std::move(quantized), kWhy);
  }

  void keep_what_the_model_widens() {
    for (Unit& unit : units_) {
      if (unit.is("Cast") && analysis_.facts(*unit.node->input(0)).type.elem == wiring_.to)
        unit.keep("the model widens it");
    }
  }

 private:
  using Starts = std::vector<int>;
  static constexpr const char* kForAngles = "it leads to an angle, an index or a coordinate";
  static constexpr const char* kForMasks = "it is a mask among the inputs";

  struct Range {
    bool overflows = false, is_huge = false, is_tiny = false;
  };

  template <class Test>
  bool has_element(const Tensor& tensor, Test test) const {
    return !tensor.all_of<double>(analysis_.runtime, [&](double number) { return !test(std::fabs(number)); });
  }

  std::vector<Magnitudes> bounds_of_weights() const {
    Runtime& runtime = analysis_.runtime;
    std::vector<const Tensor*> weights;
    for (const Wire& wire : wires_) {
      if (!wire.weight) continue;
      weights.push_back(wire.weight.get());
      // One look at each costs no more than writing it, so it is granted even if the fold has used up its work.
      runtime.work_left = capped_add(runtime.work_left, capped_add(wire.weight->bytes(), wire.weight->work()));
    }
    return magnitudes_of_each(weights, runtime);
  }

  // Infinities are as good in any type. The bound `most` settles nearly every weight without another read.
  Range range_of(const Tensor& tensor, double most = INFINITY) const try {
    const FloatFormat format = float_format(wiring_.to);
    const double huge = width(wiring_.to) < 4 ? kHuge : format.largest;
    const auto reaches = [&](double limit) {
      return most >= limit && has_element(tensor, [=](double size) { return size >= limit && std::isfinite(size); });
    };
    const bool may_be_tiny = most < kLooseness * format.least_normal || std::isinf(most);
    const bool is_huge = reaches(huge);
    return {is_huge && reaches(std::nextafter(format.largest, INFINITY)), is_huge,
            may_be_tiny && !reaches(format.least_normal) && reaches(std::numeric_limits<double>::denorm_min())};
  } catch (const Declined&) {
    return {true, true, false};
  }

  bool has_tiny_element(const Tensor& tensor) const try {
    return has_element(tensor, [&](double size) { return size > 0 && size < float_format(wiring_.to).least_normal; });
  } catch (const Declined&) {
    return true;
  }

  static bool is_divisor(const Use& use) {
    return use.node &&
           ((use.node->is("Div") && use.input() == 1) || (use.node->is("BatchNormalization") && use.input() == 4));
  }

  // Unlike an epsilon, it guards no division.
  bool is_bias_before_layers(const Unit& unit) const {
    const auto is_layer = [&](const Wire::Reader& reader) {
      return reader.unit >= 0 && units_[reader.unit].is_layer();
    };
    return unit.is("Add Sub") && !unit.gives.empty() && std::ranges::all_of(wires_[unit.gives[0]].readers, is_layer);
  }

  // Such as 3.4e38 for "no upper limit", which may as well become infinity.
  bool is_idle_bound(const Use& use, const Tensor& bound) const {
    if (!use.node || bound.count() != 1 || !lists("Clip Max Min", use.node->op_type)) return false;
    const bool is_upper = use.node->is("Min") || (use.node->is("Clip") && use.input() == 2);
    const double number = bound.values<double>()[0];
    return (!use.node->is("Clip") || use.input() > 0) && (number > 0) == is_upper;
  }

  bool is_computed(const Value* value) const { return value && !analysis_.facts(*value).constant; }
  bool divides_by_a_constant(const Unit& unit) const { return unit.is("Div") && !is_computed(unit.node->input(1)); }
  // As a norm's last step does.
  bool joins_two_tensors(const Unit& unit) const {
    const Node& node = *unit.node;
    return unit.is("Div Mul") && is_computed(node.input(0)) && is_computed(node.input(1)) &&
           node.input(0) != node.input(1);
  }

  bool starts_a_statistic(const Unit& unit) const {
    const Node& node = *unit.node;
    if (unit.is("ReduceL2 ReduceSumSquare")) return true;
    if (unit.is("ReduceMean")) {
      const auto is_subtracted = [](const Use& use) { return use.node && use.node->is("Sub") && use.input() == 1; };
      return !node.output()->all_uses(std::not_fn(is_subtracted));
    }
    const bool is_square = unit.is("Pow") || (unit.is("Mul") && node.input(0) == node.input(1));
    return is_square && node.output() && !node.output()->all_uses([](const Use& use) {
      return !use.node || !lists("AveragePool GlobalAveragePool ReduceMean ReduceSum", use.node->op_type);
    });
  }

  bool is_long_sum(const Unit& unit) const {
    const Node& node = *unit.node;
    if (unit.is("CumSum ReduceLogSumExp ReduceProd")) return true;
    if (unit.is("Add")) return adds_up_a_loop(unit);
    if (!unit.is("ReduceL1 ReduceLogSum ReduceSum") || !node.input(0) || !node.output()) return false;
    const auto &from = analysis_.facts(*node.input(0)).type.shape, &to = analysis_.facts(*node.output()).type.shape;
    return !from || !to || !prove_at_most(product(*from), product(*to) * kLongSum);
  }

  bool adds_up_a_loop(const Unit& add) const {
    if (add.gives.empty()) return false;
    return std::ranges::any_of(wires_[add.gives[0]].readers, [&](const Wire::Reader& reader) {
      const auto is_carried = [&](int wire) { return reader.unit >= 0 && wires_[wire].giver == reader.unit; };
      return !reader.use->node && std::ranges::any_of(add.reads, is_carried);
    });
  }

  bool casts_large_integers(const Unit& unit) const {
    const ElemType source =
        unit.is("Cast CastLike") ? analysis_.facts(*unit.node->input(0)).type.elem : ElemType::kUnknown;
    return is_integer(source) && width(source) > 1;
  }

  bool reads_every_digit(const Node& node, size_t input) const {
    if (node.is("Cast")) return node.output() && is_integer(analysis_.facts(*node.output()).type.elem);
    if (lists("AffineGrid Ceil Cos Floor Mod Round Sin Tan", node.op_type)) return true;
    return (input == 0 && node.is("OneHot")) ||
           (input > 0 && lists("GridSample MaxRoiPool Resize RoiAlign Upsample", node.op_type));
  }

  bool adds_to_scores(const Unit& unit, const Use& use, const std::vector<bool>& is_given) const {
    if (unit.is("Attention")) return unit.node->domain.empty() && use.input() == 3;
    const auto is_score = [&](int wire) { return !is_given[wire] && !wires_[wire].weight; };
    return (unit.is("Gemm") ? use.input() == 2 : unit.is("Add") && std::ranges::any_of(unit.reads, is_score)) &&
           !unit.node->output()->all_uses([](const Use& next) { return !next.node || !next.node->is("Softmax"); });
  }

  // A fold may have merged the Add of a mask into the product before it.
  bool adds_a_matrix(const Unit& unit) const {
    const Value* added = unit.is("Gemm") ? unit.node->input(2) : nullptr;
    return added && (is_computed(added) || range_of(*analysis_.facts(*added).constant).is_huge);
  }

  bool is_wide_layer(const Unit& unit) const {
    const auto* shape = unit.is("MatMul") ? &analysis_.facts(*unit.node->input(0)).type.shape : nullptr;
    return unit.is_layer() && !(shape && *shape && !(*shape)->empty() && prove_at_most((*shape)->back(), kFewTerms));
  }

  template <class Test>
  Starts units_that(Test test) const {
    Starts found;
    for (int unit = 0; unit < std::ssize(units_); ++unit) {
      if (test(units_[unit])) found.push_back(unit);
    }
    return found;
  }

  Starts wires_of(const Starts& units) const {
    Starts given;
    for (const int unit : units) given.insert(given.end(), units_[unit].gives.begin(), units_[unit].gives.end());
    return given;
  }

  // Keeps the units, and those that read from a kept one for which `lasts` holds.
  template <class Lasts>
  void spread(Starts open, const char* why, Lasts lasts) {
    std::vector<bool> seen(open.empty() ? 0 : units_.size());
    while (!open.empty()) {
      const int index = open.back();
      open.pop_back();
      if (index < 0 || seen[index]) continue;
      seen[index] = true;
      Unit& unit = units_[index];
      unit.keep(why);
      if ((unit.is_layer() && !adds_a_matrix(unit)) || unit.is(kBounding) || !lasts(unit)) continue;
      for (const int wire : unit.gives) {
        for (const Wire::Reader& reader : wires_[wire].readers) open.push_back(reader.unit);
      }
    }
  }

  // Marks the wires that follow from these and from weights alone, short of a layer, and visits the units on the way.
  template <class Visit>
  std::vector<bool> follow_pure_functions(Starts open, Visit visit) const {
    std::vector<bool> is_marked(wires_.size());
    std::vector<int> marked_reads(units_.size());
    while (!open.empty()) {
      const int wire = open.back();
      open.pop_back();
      if (is_marked[wire]) continue;
      is_marked[wire] = true;
      for (const auto& [use, index] : wires_[wire].readers) {
        if (index < 0 || units_[index].is_layer()) continue;
        const Unit& unit = units_[index];
        if (marked_reads[index] == 0)
          marked_reads[index] =
              int(std::ranges::count_if(unit.reads, [&](int read) { return wires_[read].weight != nullptr; }));
        if (++marked_reads[index] < std::ssize(unit.reads)) continue;
        visit(index);
        if (!unit.is(kBounding)) open.insert(open.end(), unit.gives.begin(), unit.gives.end());
      }
    }
    return is_marked;
  }

  // Keeps what computes those wires, back to the nearest layer.
  void keep_sources(Starts open, const char* why) {
    std::vector<bool> seen(units_.size());
    while (!open.empty()) {
      const int index = wires_[open.back()].giver;
      open.pop_back();
      if (index < 0 || seen[index] || is_wide_layer(units_[index])) continue;
      seen[index] = true;
      units_[index].keep(why);
      open.insert(open.end(), units_[index].reads.begin(), units_[index].reads.end());
    }
  }

  const Analysis& analysis_;
  std::vector<Unit>& units_;
  const std::vector<Wire>& wires_;
  const Wiring& wiring_;
};

}  // namespace

void keep_what_needs_the_wide_type(const Analysis& analysis, Wiring& wiring) {
  if (width(wiring.to) > width(wiring.from)) return;
  Needs needs(analysis, wiring);
  if (width(wiring.to) < 4) needs.keep_sums();
  needs.keep_constants_out_of_range();
  if (width(wiring.to) >= 4) return;
  needs.keep_quantized_parts();
  needs.keep_given_masks();
  needs.keep_positions();
  needs.keep_what_the_model_widens();
}

}  // namespace ofn
