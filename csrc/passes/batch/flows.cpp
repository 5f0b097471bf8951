#include "passes/batch/flows.h"

#include "ops/einsum.h"
#include "ops/layout.h"
#include "ops/network.h"
#include "ops/pad.h"
#include "ops/reduce.h"
#include "rewrite/emit/layout_nodes.h"
#include "rewrite/emit/sizes.h"

namespace ofn {
namespace {

using Flags = std::vector<bool>;

// Operators that take their rows on the first axis only. Each digit is an input.
struct RowsFirst {
  std::string_view domain, op_types, with_rows, parameters;
};
constexpr std::string_view kAllOthers = "12345678";
constexpr RowsFirst kRowsFirst[] = {
    {"", "Conv ConvInteger ConvTranspose QLinearConv Col2Im DepthToSpace SpaceToDepth STFT", "0", kAllOthers},
    {"", "AveragePool LpPool MaxPool GlobalAveragePool GlobalLpPool GlobalMaxPool", "0", ""},
    {"", "BatchNormalization GroupNormalization InstanceNormalization LRN", "0", kAllOthers},
    {"", "DeformConv", "024", "13"},
    {"", "GridSample", "01", ""},
    {"", "Attention", "0123456", ""},
    {kOnnxRuntimeDomain, "FusedConv", "03", "12"},
    {kOnnxRuntimeDomain, "QLinearAveragePool QLinearConv QLinearGlobalAveragePool", "0", kAllOthers},
    {kOnnxRuntimeDomain, "SkipLayerNormalization SkipSimplifiedLayerNormalization", "01", "234"},
    {kOnnxRuntimeDomain, "EmbedLayerNormalization", "0178", "23456"},
    {kOnnxRuntimeDomain, "Attention", "036", "12"},
    {kOnnxRuntimeDomain, "MultiHeadAttention", "0124567", "3"},
    {kOnnxRuntimeDomain, "RotaryEmbedding", "01", "23"},
    {"ai.onnx.ml", "Binarizer Imputer LinearClassifier LinearRegressor Normalizer Scaler", "0", ""},
    {"ai.onnx.ml", "SVMClassifier SVMRegressor TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor", "0", ""},
};

Flow rows_first(const FlowQuestion& question, std::string_view with_rows, std::string_view parameters) {
  const Node& node = question.node();
  const Shape& x = question.shape();
  decline_unless(x.size() >= 2, "its input has no axis for the rows");
  const bool counts_over_the_batch = lists("BatchNormalization MaxPool", node.op_type) && is_read(node.output(1));
  decline_unless(!counts_over_the_batch && node.int_or("training_mode", 0) == 0, "a result of it runs over all rows");
  Flow flow{{}, {{0}}};
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (!node.input(input) || parameters.find(char('0' + input)) != parameters.npos) continue;
    decline_unless(with_rows.find(char('0' + input)) != with_rows.npos, "it has an input whose rows are not followed");
    const Shape& own = question.shape(input);
    if (node.is("Attention") && input == 3) {
      const bool has_rows = own.size() == 4;
      flow.operands.push_back({input, Ints(has_rows, 0), true, 0, 0, Flags(has_rows, has_rows && own[0] != x[0])});
    } else {
      // A lone position is where all rows start.
      decline_unless(own.size() >= 2 || node.op_type != "RotaryEmbedding", "its positions are not those of rows");
      decline_unless(!own.empty() && own[0] == x[0], "its inputs have different numbers of rows");
      flow.operands.push_back({input, {0}});
    }
  }
  return flow;
}

Flow elementwise(const FlowQuestion& question, const Ints& inputs) {
  Flow flow{{}, {all_axes(question.result().size())}, true};
  for (const size_t input : inputs) {
    if (question.old.has(input))
      flow.operands.push_back(broadcast_operand(input, question.shape(input), question.result()));
  }
  return flow;
}

Flow along(const Flags& mixed, decltype(Flow::adapt) adapt = {}) {
  return {{{0, labels_without(mixed)}}, {labels_without(mixed)}, true, std::move(adapt)};
}

Ints listed(const Flags& flags, int64_t shift) {
  Ints axes;
  for (size_t axis = 0; axis < flags.size(); ++axis) {
    if (flags[axis]) axes.push_back(int64_t(axis) + shift);
  }
  return axes;
}

Flow along_one_axis(const FlowQuestion& question, int64_t usual, bool takes_the_rest = false) {
  Flags mixed(question.shape().size());
  const size_t axis = checked_axis(question.node().int_or("axis", usual), mixed.size());
  std::fill(mixed.begin() + axis, takes_the_rest ? mixed.end() : mixed.begin() + axis + 1, true);
  return along(mixed, [axis](NewNode& node, int64_t label) {
    if (label == kNewAxis) node.attributes = with(node.attributes, Attribute::of_int("axis", int64_t(axis) + 1));
    return nullptr;
  });
}

Flow dropping_mixed_axes(const FlowQuestion& question, Flow flow) {
  if (question.node().int_or("keepdims", 1) == 0) std::erase(flow.results[0], kMixed);
  return flow;
}

Flow of_reduction(const FlowQuestion& question) {
  question.shape();
  const auto mixed = reduced_axes(question.old);
  decline_unless(mixed.has_value(), "its axes are computed");
  return dropping_mixed_axes(question, along(*mixed, [&question, mixed](NewNode& node, int64_t label) -> const Value* {
                               if (label != kNewAxis) return nullptr;
                               Formula x(question.rewriter, node.inputs[0]);
                               // With no axes it would take all, and the rows with them.
                               if (listed(*mixed, 1).empty())
                                 return x.unsqueezed({1}).reduced(node.op_type, {1}, false);
                               return x.reduced(node.op_type, listed(*mixed, 1),
                                                question.node().int_or("keepdims", 1) != 0);
                             }));
}

Flow of_layer_norm(const FlowQuestion& question) {
  Flow flow = along_one_axis(question, -1, true);
  for (size_t input = 1; input < question.node().inputs.size(); ++input) {
    if (question.old.has(input))
      flow.operands.push_back(broadcast_operand(input, question.shape(input), question.shape()));
  }
  return flow;
}

Flow of_cum_sum(const FlowQuestion& question) {
  const auto given = question.old.integer(1);
  decline_unless(given.has_value(), "its axis is computed");
  const size_t axis = checked_axis(*given, question.shape().size());
  return along(axis_flags({*given}, question.shape().size()), [&question, axis](NewNode& node, int64_t label) {
    if (label == kNewAxis) node.inputs[1] = Formula(question.rewriter, node.inputs[0]).integer(int64_t(axis) + 1);
    return nullptr;
  });
}

Flow of_slice(const FlowQuestion& question) {
  Flags mixed(question.shape().size());
  const auto slices = slice_arguments(question.old);
  decline_unless(slices.has_value(), "its axes are computed");
  for (const AxisSlice& slice : *slices)
    mixed[slice.axis] = !slice.step.is(1) || question.shape()[slice.axis] != question.result()[slice.axis];
  return along(mixed, [&question, slices](NewNode& node, int64_t label) -> const Value* {
    std::vector<AxisSlice> kept = *slices;
    if (label != kNewAxis && std::erase_if(kept, [&](const AxisSlice& one) { return one.axis == size_t(label); }) == 0)
      return nullptr;
    for (AxisSlice& slice : kept) slice.axis += label == kNewAxis;
    return emit_slice(question.rewriter, node.inputs[0], kept, {node.inputs.begin() + 1, node.inputs.end()});
  });
}

// Pad and Tile, whose amounts are one or two numbers for each axis.
Flow of_extension(const FlowQuestion& question) {
  const size_t rank = question.shape().size();
  const int64_t neutral = question.node().is("Tile");
  const Shape amounts = neutral ? question.old.elements(1).value_or(Shape(rank)) : pad_amounts(question.old);
  Flags mixed(rank);
  for (size_t index = 0; index < amounts.size(); ++index)
    mixed[index % rank] = mixed[index % rank] || !amounts[index].is(neutral);
  return along(mixed, [&question, amounts, rank, neutral](NewNode& node, int64_t label) {
    if (label != kNewAxis) return nullptr;
    Shape longer = joined({neutral}, amounts);
    if (!neutral) longer.insert(longer.begin() + 1 + rank, 0);
    if (node.inputs.size() == 1) {
      node.attributes = with(node.attributes, Attribute::of_ints("pads", *static_shape(longer)));
    } else {
      node.inputs[1] = emit_sizes(question.rewriter, longer, {node.inputs[1]});
      node.inputs.resize(std::min<size_t>(node.inputs.size(), 3));
    }
    return nullptr;
  });
}

Flow of_expand(const FlowQuestion& question) {
  Flow flow = elementwise(question, {0});
  flow.adapt = [&question](NewNode& node, int64_t label) {
    auto target = question.old.elements(1);
    const int64_t place = target ? label + std::ssize(*target) - std::ssize(question.result()) : 0;
    if (label == kNewAxis || place < 0 || (target && (*target)[place].is(1))) return nullptr;
    decline_unless(target.has_value(), "its target is not known");
    (*target)[place] = 1;
    node.inputs[1] = emit_sizes(question.rewriter, *target, {node.inputs[1]});
    return nullptr;
  };
  return flow;
}

// Its sizes hold the batch. Scales that say the same are left to the fold, and otherwise the axes leave the batch out.
Flow of_resize(const FlowQuestion& question) {
  const Op& old = question.old;
  const Shape& x = question.shape();
  Ints axes = old.node.ints_or("axes", all_axes(x.size()));
  for (int64_t& axis : axes) axis = int64_t(checked_axis(axis, x.size()));
  const auto place = size_t(std::ranges::find(axes, 0) - axes.begin());
  const std::string_view mode = old.node.string_or("coordinate_transformation_mode", "");
  decline_unless(!mode.starts_with("tf_") && x.size() >= 2, "its coordinates may run from one row into the next");
  Flow flow{{{0, {0}}}, {{0}}};
  if (place == axes.size()) return flow;
  if (!old.has(3)) {
    const size_t input = old.opset >= 11 ? 2 : 1;
    const Attribute* written = old.node.find("scales");
    const TensorPtr scales = written ? written->as_constant() : old.constant(input);
    decline_unless(scales && scales->count() > int64_t(place) && scales->values<double>()[place] == 1,
                   "it scales the batch");
    return flow;
  }
  const auto sizes = old.elements(3);
  decline_unless(
      sizes && (*sizes)[place] == x[0] && old.node.string_or("keep_aspect_ratio_policy", "stretch") == "stretch",
      "it scales the batch");
  flow.adapt = [&question, sizes = *sizes, axes, place](NewNode& node, int64_t) mutable {
    const auto is_whole_multiple = [&](Dim size, int64_t axis) {
      return exact_div(size, question.shape()[axis]).is_constant();
    };
    if (question.old.opset < 18 || question.rows.is_constant() || axes.size() == 1 ||
        std::ranges::equal(sizes, axes, is_whole_multiple)) {
      sizes[place] = Formula(question.rewriter, node.inputs[0]).dim(0);
    } else {
      sizes.erase(sizes.begin() + place);
      axes.erase(axes.begin() + place);
      node.attributes = with(node.attributes, Attribute::of_ints("axes", axes));
    }
    node.inputs[3] = emit_sizes(question.rewriter, sizes, {node.inputs[3], node.inputs[0]});
    return nullptr;
  };
  return flow;
}

Flow of_concat(const FlowQuestion& question) {
  Flow flow = along_one_axis(question, 0);
  for (size_t input = 1; input < question.node().inputs.size(); ++input) {
    decline_unless(question.shape(input).size() == question.shape().size(), "its inputs differ in rank");
    flow.operands.push_back({input, flow.operands[0].labels});
  }
  return flow;
}

Flow of_mat_mul(const FlowQuestion& question) {
  const Node& node = question.node();
  decline_unless(!node.int_or("transBatchA", 0) && !node.int_or("transBatchB", 0), "it transposes its batch");
  const Shape &a = question.shape(0), &b = question.shape(1), &result = question.result();
  const size_t leading = std::max({a.size(), b.size(), size_t{2}}) - 2;
  Flow flow{{}, {all_axes(result.size())}, node.is("MatMul") || (a.size() > 1 && b.size() > 1)};
  for (const size_t input : {0, 1}) {
    const Shape& own = input ? b : a;
    Flow::Operand operand =
        broadcast_operand(input, part(own, 0, std::max<size_t>(own.size(), 2) - 2), part(result, 0, leading));
    Ints matrix = input ? Ints{kMixed, std::ssize(result) - 1} : Ints{int64_t(leading), kMixed};
    if (node.int_or(input ? "transB" : "transA", 0)) std::swap(matrix[0], matrix[1]);
    if (own.size() > 1) operand.labels.insert(operand.labels.end(), matrix.begin(), matrix.end());
    if (own.size() == 1) ++(input ? operand.ones_after : operand.ones_before);
    flow.operands.push_back(std::move(operand));
  }
  flow.adapt = [&question](NewNode& product, int64_t label) -> const Value* {
    if (label != kNewAxis || (question.shape(0).size() > 1 && question.shape(1).size() > 1)) return nullptr;
    const Formula padded(question.rewriter, question.rewriter.emit_in_its_place(product)[0]);
    return padded.in_shape(joined({question.rows}, question.result()));
  };
  return flow;
}

Flow of_gemm(const FlowQuestion& question) {
  const Node& node = question.node();
  decline_unless(question.shape().size() == 2, "its input is no matrix");
  Flow flow = elementwise(question, {2});
  flow.takes_new_axis = false;
  flow.operands.push_back({0, node.int_or("transA", 0) ? Ints{kMixed, 0} : Ints{0, kMixed}});
  flow.operands.push_back({1, node.int_or("transB", 0) ? Ints{1, kMixed} : Ints{kMixed, 1}});
  return flow;
}

// Its first input times a matrix of quantized weights, with one scale for all of that input.
Flow of_quantized_product(const FlowQuestion& question) {
  const Node& node = question.node();
  const bool is_linear = node.is("QLinearMatMul");
  const Ints of_input = is_linear ? Ints{1, 2, 6, 7} : node.is("MatMulInteger") ? Ints{2} : Ints{2, 4};
  const auto is_single = [&](size_t input) {
    return !question.old.has(input) || static_count(question.old.in(input).type) == 1;
  };
  decline_unless(node.op_type == "MatMulNBits" ||
                     (question.shape(is_linear ? 3 : 1).size() == 2 && std::ranges::all_of(of_input, is_single)),
                 "its weights or its scales are for single rows");
  return along(axis_flags({-1}, question.shape().size()));
}

Flow of_einsum(const FlowQuestion& question) {
  const auto equation = Equation::of(question.old);
  decline_unless(equation.has_value(), "the rank of an input is unknown");
  const std::string_view written = question.node().string_or("equation", "");
  const std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
  const size_t unused = letters.find_first_not_of(written);
  Flow flow{{}, {equation->output}, written.find("->") != written.npos && unused != letters.npos};
  for (size_t input = 0; input < equation->inputs.size(); ++input) {
    Flow::Operand& operand = flow.operands.emplace_back(Flow::Operand{input, equation->inputs[input], true});
    for (size_t axis = 0; const int64_t label : operand.labels) {
      decline_unless(std::ranges::count(operand.labels, label) == 1, "it takes a diagonal");
      operand.is_stretched.push_back(question.shape(input)[axis++] != equation->sizes.at(label));
    }
  }
  flow.adapt = [&question, written, letter = letters.substr(std::min(unused, letters.size()), 1)](NewNode& node,
                                                                                                  int64_t label) {
    if (label != kNewAxis) return nullptr;
    std::string longer(question.has_rows[0] ? letter : "");
    for (size_t input = 0; const char sign : written) {
      longer += sign;
      if (sign == '>' || (sign == ',' && question.has_rows[++input])) longer += letter;
    }
    node.attributes = {Attribute::of_string("equation", question.rewriter.keep(std::move(longer)))};
    return nullptr;
  };
  return flow;
}

Flow of_recurrence(const FlowQuestion& question) {
  const Ints state = question.node().int_or("layout", 0) ? Ints{0} : Ints{kMixed, 0};
  Flow flow{{{0, state}}, {state.size() == 1 ? state : Ints{kMixed, kMixed, 0}, state}};
  for (const size_t input : {4, 5, 6}) {
    if (question.old.has(input)) flow.operands.push_back({input, input == 4 ? Ints{0} : state});
  }
  return flow;
}

Flow of_quantizer(const FlowQuestion& question) {
  decline_unless(question.node().int_or("block_size", 0) == 0, "its scales are for blocks");
  const bool has_one_scale = static_count(question.old.in(1).type) == 1;
  return has_one_scale ? along(Flags(question.shape().size())) : along_one_axis(question, 1);
}

}  // namespace

const Shape& FlowQuestion::shape(size_t input) const {
  decline_unless(old.shape(input), "the rank of an input is unknown");
  return *old.shape(input);
}

const Shape& FlowQuestion::result() const {
  decline_unless(old.outputs[0].type.shape.has_value(), "the rank of its result is unknown");
  return *old.outputs[0].type.shape;
}

Ints labels_without(const std::vector<bool>& mixed) {
  Ints labels = all_axes(mixed.size());
  for (int64_t& label : labels) label = mixed[label] ? kMixed : label;
  return labels;
}

Flow::Operand broadcast_operand(size_t input, const Shape& shape, const Shape& result) {
  decline_unless(shape.size() <= result.size(), "an input has too many axes");
  Flow::Operand operand{input, {}, true, result.size() - shape.size()};
  for (size_t axis = operand.ones_before; const Dim size : shape) {
    operand.labels.push_back(int64_t(axis));
    operand.is_stretched.push_back(size != result[axis++]);
  }
  return operand;
}

Flow flow_of(const FlowQuestion& question) {
  const Node& node = question.node();
  const auto is = [&](std::string_view op_types) { return node.domain.empty() && lists(op_types, node.op_type); };
  const auto is_vendors = [&](std::string_view op_types) {
    return node.domain == kOnnxRuntimeDomain && lists(op_types, node.op_type);
  };
  const auto rank = [&] { return question.shape().size(); };
  if (is("Clip Identity CastLike BitCast") || (is("Dropout") && is_inference_dropout(question.old)))
    return along(Flags(rank()));
  if (node.rule->has(kElementwise)) return elementwise(question, all_axes(node.inputs.size()));
  if (is("PRelu")) {
    Flow flow = elementwise(question, {0, 1});
    flow.operands[0].broadcasts = false;
    return flow;
  }
  if (is("Transpose")) {
    const Ints order = permutation(node, rank());
    return {{{0, all_axes(rank())}}, {order}, rank() == 0, [](NewNode& scalar, int64_t label) {
              return label == kNewAxis ? scalar.inputs[0] : nullptr;
            }};
  }
  if (is("MatMul") || is_vendors("FusedMatMul")) return of_mat_mul(question);
  if (is("Gemm") || is_vendors("FusedGemm")) return of_gemm(question);
  if (is("Softmax LogSoftmax Hardmax"))
    return along_one_axis(question, question.old.opset < 13 ? 1 : -1, question.old.opset < 13);
  if (is("LayerNormalization RMSNormalization SimplifiedLayerNormalization")) return of_layer_norm(question);
  if (is("Concat")) return of_concat(question);
  if (is("Split")) return along_one_axis(question, 0);
  if (is("LpNormalization TopK")) return along_one_axis(question, -1);
  if (is("ArgMax ArgMin")) return dropping_mixed_axes(question, along_one_axis(question, 0));
  if (node.domain.empty() && node.op_type.starts_with("Reduce")) return of_reduction(question);
  if (is("CumSum CumProd")) return of_cum_sum(question);
  if (is("Slice")) return of_slice(question);
  if (is("Pad Tile")) return of_extension(question);
  if (is("Expand")) return of_expand(question);
  if (is("Resize Upsample")) return of_resize(question);
  if (is("Trilu Det")) return along(axis_flags({-2, -1}, rank()));
  if (is("Einsum")) return of_einsum(question);
  if (is("GRU LSTM RNN")) return of_recurrence(question);
  if (lists("DequantizeLinear QuantizeLinear", node.op_type)) return of_quantizer(question);
  if (is("MatMulInteger QLinearMatMul") || is_vendors("MatMulNBits MatMulIntegerToFloat"))
    return of_quantized_product(question);
  if (is_vendors("Gelu QuickGelu QLinearLeakyRelu QLinearSigmoid")) return along(Flags(rank()));
  if (is_vendors("BiasGelu FastGelu")) return along(axis_flags({-1}, rank()));
  if (is_vendors("QLinearAdd QLinearMul")) return elementwise(question, {0, 3});
  if (is("RotaryEmbedding"))
    return question.old.has(3) ? rows_first(question, "03", "12") : rows_first(question, "012", "");
  if (auto flow = flow_of_indexing(question)) return std::move(*flow);
  for (const RowsFirst& entry : kRowsFirst) {
    if (entry.domain == node.domain && lists(entry.op_types, node.op_type))
      return rows_first(question, entry.with_rows, entry.parameters);
  }
  throw Declined{"no form of it is known that keeps the rows apart"};
}

}  // namespace ofn
