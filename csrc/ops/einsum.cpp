#include "ops/einsum.h"

#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

constexpr int64_t kPastEllipsis = 512;
constexpr size_t kLongestEquation = 4096;

Ints labels_of(std::string_view term, size_t ellipsis_rank) {
  Ints labels;
  for (size_t at = 0; at < term.size(); ++at) {
    if (!term.substr(at).starts_with("...")) {
      decline_unless(std::isalpha(uint8_t(term[at])), "its equation is not valid");
      labels.push_back(term[at]);
      continue;
    }
    for (size_t left = ellipsis_rank; left > 0; --left) labels.push_back(kPastEllipsis - int64_t(left));
    at += 2;
  }
  return labels;
}

void infer_einsum(Op& op) {
  op.keep_elem();
  const auto equation = Equation::of(op);
  if (!equation) return;
  Shape shape;
  for (const int64_t label : equation->output) shape.push_back(equation->sizes.at(label));
  op.set(0, op.elem(), std::move(shape));
}

// Each operand is laid out over the result's axes but the last, and then those that are summed.
struct Factor {
  Strided form;
  int64_t column_stride = 0, count = 0;
};

template <class Wide>
void sum_products(const Runtime& runtime, ElemType type, const std::vector<Factor>& operands, int64_t terms,
                  int64_t columns, const Fill& fill) {
  std::vector<std::vector<Wide>> wide;
  for (size_t index = 0; index < operands.size(); ++index)
    widen(type, fill.inputs[index], operands[index].count, wide.emplace_back(operands[index].count).data());
  const int64_t rows = fill.end / columns, per_task = ceil_divide(1 << 18, terms * columns);
  parallel_for(runtime, fill.threads, ceil_divide(rows, per_task), [&](int64_t task, int) {
    std::vector<Wide> sums, products;
    for (int64_t row = task * per_task; row < std::min(rows, (task + 1) * per_task); ++row) {
      sums.assign(columns, 0);
      for (int64_t term = 0; term < terms; ++term) {
        products.assign(columns, 1);
        for (size_t index = 0; index < operands.size(); ++index) {
          const Wide* from = wide[index].data() + operands[index].form.position(row * terms + term);
          for (int64_t j = 0, stride = operands[index].column_stride; j < columns; ++j) products[j] *= from[j * stride];
        }
        for (int64_t j = 0; j < columns; ++j) sums[j] += products[j];
      }
      narrow(type, sums.data(), columns, fill.out + row * columns * width(type));
    }
  });
}

void evaluate_einsum(Op& op) {
  const ElemType type = op.elem();
  const Equation equation = *Equation::of(op);
  const Ints shape = op.out_shape();
  Ints labels = equation.output;
  if (!labels.empty()) labels.pop_back();
  int64_t terms = 1;
  for (const auto& [label, size] : equation.sizes) {
    const auto times = std::ranges::count(equation.output, label);
    decline_unless(times <= 1 && size.is_constant() && size.value() > 0, "its equation or its sizes are unusual");
    if (times == 0) labels.push_back(label);
    if (times == 0) terms = capped_multiply(terms, size.value());
  }
  const int64_t columns = shape.empty() ? 1 : shape.back(),
                steps = capped_multiply(*element_count(shape) / columns, terms);
  int64_t work = 0;
  std::vector<TensorPtr> inputs;
  std::vector<Factor> operands;
  for (size_t index = 0; index < op.inputs.size(); ++index) {
    const Tensor& tensor = *inputs.emplace_back(op.constant(index));
    decline_unless(is_arithmetic(type) && type != ElemType::kBool && tensor.type() == type,
                   "its inputs are not numbers of one type");
    decline_unless(tensor.all_of<double>(op.runtime, [](double x) { return x - x == 0; }),
                   "runtimes sum such values differently");
    const Strided own = Strided::broadcast(tensor.shape(), tensor.shape());
    const auto stride_of = [&](int64_t label) {
      int64_t stride = 0;  // a diagonal steps along several axes at once
      for (size_t axis = 0; axis < own.shape.size(); ++axis)
        stride += equation.inputs[index][axis] == label && own.shape[axis] > 1 ? own.strides[axis] : 0;
      return stride;
    };
    Factor& operand =
        operands.emplace_back(Factor{{}, shape.empty() ? 0 : stride_of(equation.output.back()), tensor.count()});
    for (const int64_t label : labels) {
      operand.form.shape.push_back(equation.sizes.at(label).value());
      operand.form.strides.push_back(stride_of(label));
    }
    work = capped_add(work, capped_add(capped_multiply(steps, columns + 8 * std::ssize(labels)), 8 * tensor.count()));
  }
  const auto fill = [=, &runtime = op.runtime](const Fill& request) {
    (is_float(type) ? sum_products<double> : sum_products<uint64_t>)(runtime, type, operands, terms, columns, request);
  };
  op.produce({inputs, fill, Recipe::kWhole, work});
}

}  // namespace

std::optional<Equation> Equation::of(const Op& op) {
  std::string written(op.node.string_or("equation", ""));
  decline_unless(written.size() <= kLongestEquation, "its equation is too long");
  std::erase(written, ' ');
  const size_t arrow = written.find("->");
  std::string_view terms = std::string_view(written).substr(0, arrow);

  Equation equation;
  std::map<int64_t, int> occurrences;
  size_t ellipsis_rank = 0;
  for (size_t input = 0; input < op.inputs.size(); ++input) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const Shape* shape = op.shape(input);
    if (!shape) return std::nullopt;
    const size_t unnamed = shape->size() - std::min(shape->size(), labels_of(term, 0).size());
    const Ints& labels = equation.inputs.emplace_back(labels_of(term, unnamed));
    decline_unless(labels.size() == shape->size(), "its equation does not fit its inputs");
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      Dim& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
      size = broadcast(Shape{size}, Shape{(*shape)[axis]})[0];
      ++occurrences[labels[axis]];
    }
  }
  std::string result = arrow == written.npos ? "..." : written.substr(arrow + 2);
  for (const auto& [label, count] : occurrences) {
    if (arrow == written.npos && count == 1 && label <= 'z') result += char(label);
  }
  equation.output = labels_of(result, ellipsis_rank);
  for (const int64_t label : equation.output)
    decline_unless(occurrences.contains(label), "its equation names an unknown axis");
  return equation;
}

void add_einsum_ops(OpRules& rules) { rules.push_back({"Einsum", 12, "equation", infer_einsum, evaluate_einsum}); }

}  // namespace ofn
