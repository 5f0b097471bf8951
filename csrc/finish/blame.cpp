#include "finish/blame.h"

#include "loaders/inside_tensors.h"

namespace ofn {
namespace {

using Shared = std::shared_ptr<const Causes>;

constexpr size_t kMostCauses = 256;
constexpr int64_t kLargestPinnedValue = 8, kMostFollowedReaders = 64;

Shared only(std::string_view cause, std::string_view subject = {}) {
  return std::make_shared<const Causes>(Causes{{cause, subject}});
}

const Shared& run_time_data() {
  static const Shared kData = only("data");
  return kData;
}

Shared both(const Shared& a, const Shared& b) {
  if (!a || !b || a == b) return a ? a : b;
  if (!can_be_pinned(*a) || !can_be_pinned(*b)) return can_be_pinned(*a) ? b : a;
  if (std::ranges::includes(*a, *b)) return a;
  if (a->size() + b->size() > kMostCauses) return run_time_data();
  auto all = std::make_shared<Causes>(*a);
  all->insert(b->begin(), b->end());
  return all;
}

Causes copied(const Shared& causes) { return causes ? *causes : Causes{}; }

// Whether the value soon meets the model's weights, as a token meets its embedding.
bool enters_a_layer(const Analysis& analysis, const Value& value, int& nodes_left) {
  return !value.all_uses([&](const Use& use) {
    const Node* node = use.node;
    if (!node || !node->rule || !node->output() || --nodes_left < 0) return true;
    if (lists("Conv GRU Gemm LSTM MatMul OneHot RNN", node->op_type)) return use.input() > 1;
    if (node->is("Gather") && use.input() == 1) return !node->input(0) || !analysis.facts(*node->input(0)).constant;
    const bool passes_it_on = node->rule->has(kElementwise | kMovesAll) || (node->rule->has(kView) && use.input() == 0);
    return !passes_it_on || !enters_a_layer(analysis, *node->output(), nodes_left);
  });
}

// The inputs that are a few numbers which steer the model, such as a sample rate or a size. The others are its data.
std::set<const Value*> settings_of(const Analysis& analysis) {
  std::vector<const Value*> fed, small;
  for (const Declaration* input : analysis.model.graph->inputs) {
    const Value& value = *input->value;
    if (value.initializer || !is_read(&value)) continue;
    const Type& type = analysis.facts(value).type;
    const bool is_small = static_count(type).value_or(INT64_MAX) <= kLargestPinnedValue && type.shape->size() <= 1;
    int nodes_left = kMostFollowedReaders;
    fed.push_back(&value);
    if (is_small && !enters_a_layer(analysis, value, nodes_left)) small.push_back(&value);
  }
  // Some input is the data: the first of floats, or else the first.
  if (!small.empty() && small.size() == fed.size()) {
    const auto floats =
        std::ranges::find_if(small, [&](const Value* one) { return is_float(analysis.facts(*one).type.elem); });
    small.erase(floats == small.end() ? small.begin() : floats);
  }
  return {small.begin(), small.end()};
}

}  // namespace

bool can_be_pinned(const Causes& causes) {
  return !causes.empty() && lists("input_value named_dimension overridable unnamed_dimension", causes.begin()->first);
}

Blame::Blame(const Analysis& analysis) : analysis_(analysis), settings_(settings_of(analysis)) {
  // A body comes after the whole of its graph, which has all that it reads.
  for_each_graph(*analysis.model.graph, [&](const Graph& graph) {
    if (!analysis.was_walked(graph)) return;
    for (const Declaration* input : graph.inputs) note_input(*input->value, &graph == analysis.model.graph);
    for (const Node* node : graph.nodes) note(*node);
  });
}

void Blame::note_symbols(const std::optional<Shape>& dims, const std::function<Shared()>& causes) {
  std::vector<const Expr*> symbols;
  for (size_t index = 0; dims && index < dims->size(); ++index) collect_symbols((*dims)[index], symbols);
  for (const Expr* symbol : symbols) {
    if (symbols_.contains(symbol)) continue;
    const auto [kind, label, is_sole_bearer] = symbol->source;
    symbols_[symbol] = kind == SymbolSource::Kind::kNamedDim   ? only("named_dimension", label)
                       : kind == SymbolSource::Kind::kInputDim ? only("unnamed_dimension", label)
                                                               : causes();
  }
}

void Blame::note_input(const Value& input, bool is_main) {
  const Facts& facts = analysis_.facts(input);
  if (facts.constant) return;
  values_[input] = input.initializer            ? only("overridable")
                   : settings_.contains(&input) ? only("input_value", input.name)
                                                : run_time_data();
  if (!facts.type.shape) ranks_[input] = is_main ? only("unnamed_dimension", input.name) : only("unknown_rank");
  note_symbols(facts.type.shape, [] { return only("computed_dimension", "Loop"); });
  note_symbols(facts.elements, [&] { return values_.at(input); });
}

void Blame::note(const Node& node) {
  std::optional<Shared> sizes, values;  // once for a node, which may have very many inputs and outputs
  const auto sizes_made = [&] { return *(sizes = sizes ? sizes : sizes_made_by(node)); };
  const auto values_made = [&] { return *(values = values ? values : values_made_by(node)); };
  for (const Value* output : node.outputs) {
    if (!output || analysis_.facts(*output).is_known()) continue;
    const Facts& facts = analysis_.facts(*output);
    note_symbols(facts.type.shape, sizes_made);
    note_symbols(facts.elements, values_made);
    if (!facts.type.shape) ranks_[*output] = can_be_pinned(*sizes_made()) ? sizes_made() : only("unknown_rank");
    const bool is_followed = facts.elements && std::ranges::none_of(*facts.elements, &Dim::is_unknown);
    values_[*output] = is_followed ? of_dims(*facts.elements) : values_made();
  }
}

Shared Blame::of_dims(const Shape& dims) const {
  std::vector<const Expr*> symbols;
  for (const Dim dim : dims) collect_symbols(dim, symbols);
  Shared causes;
  for (const Expr* symbol : symbols)
    causes = both(causes, symbols_.contains(symbol) ? symbols_.at(symbol) : run_time_data());
  return causes;
}

Shared Blame::sizes_of(const Value& value) const {
  const auto& shape = analysis_.facts(value).type.shape;
  return shape ? of_dims(*shape) : ranks_.at(value);
}

// Sizes that the analysis could not follow would be known with those of the inputs, and with the arguments.
Shared Blame::sizes_made_by(const Node& node) const {
  Shared causes;
  const bool follows = node.rule && !node.rule->has(kSizedByValues) && !node.is("Loop");
  for (size_t index = 0; follows && index < node.inputs.size(); ++index) {
    const Value* input = node.inputs[index];
    if (!input) continue;
    causes = both(causes, sizes_of(*input));
    if (node.is("If") || inference_reads(node.op_type, index)) causes = both(causes, values_.at(*input));
  }
  return causes && causes != run_time_data() ? causes : only("computed_dimension", node.op_type);
}

Shared Blame::values_made_by(const Node& node) const {
  if (!node.rule || node.has_subgraphs || node.rule->has(kRandom)) return run_time_data();
  if ((node.is("Shape") || node.is("Size")) && node.input(0)) return sizes_of(*node.input(0));
  Shared causes;
  for (const Value* input : node.inputs) causes = input ? both(causes, values_.at(*input)) : causes;
  return causes ? causes : run_time_data();
}

Shared Blame::read_part(const Value& sizes, int depth) const {
  Shared causes;
  const bool only_parts = depth < 2 && sizes.uses <= kMostFollowedReaders && sizes.all_uses([&](const Use& use) {
    const Node* reader = use.node;
    if (!reader || !reader->output() || use.input() != 0 || !lists("Cast Gather Slice", reader->op_type)) return false;
    const Value& part = *reader->output();
    causes = both(causes, reader->is("Cast") ? read_part(part, depth + 1) : values_.at(part));
    return analysis_.facts(part).elements.has_value();
  });
  return only_parts && causes ? causes : values_.at(sizes);
}

Causes Blame::of_values(const std::vector<const Value*>& values) const {
  Shared causes;
  for (const Value* value : values) causes = value ? both(causes, values_.at(*value)) : causes;
  return copied(causes);
}

Causes Blame::of_shape(const Value& value) const { return copied(sizes_of(value)); }
Causes Blame::of_sizes_read(const Value& sizes) const { return copied(read_part(sizes, 0)); }

}  // namespace ofn
