// Operators on strings.
#include "ops/broadcasting.h"
#include "ops/registry.h"
#include "ops/strided.h"

namespace ofn {
namespace {

void evaluate_string_concat(Op& op) {
  decline_unless(op.inputs.size() == 2 && op.elem(0) == ElemType::kString && op.elem(1) == ElemType::kString,
                 "it needs two strings");
  const Ints shape = op.out_shape();
  const Lease left = expanded(op, op.constant(0), shape)->read(), right = expanded(op, op.constant(1), shape)->read();
  std::vector<std::string_view> strings;
  for (int64_t i = 0; i < left.size / width(ElemType::kString); ++i) {
    const auto a = load<std::string_view>(left.data, i), b = load<std::string_view>(right.data, i);
    op.runtime.charge(int64_t(a.size() + b.size()) + 128);
    strings.push_back(op.runtime.strings.emplace_back(text(a, b)));
  }
  op.produce(Tensor::of_strings(shape, strings));
}

void infer_string_split(Op& op) {
  op.set(0, ElemType::kString, op.shape() ? std::optional(joined(*op.shape(), Shape(1))) : std::nullopt);
  op.set(1, ElemType::kInt64, op.in(0).type.shape);
}

void infer_string_normalizer(Op& op) {
  const Shape* input = op.keep_elem();
  if (input && !input->empty()) op.set(0, op.elem(), joined(part(*input, 0, input->size() - 1), Shape(1)));
}

void infer_tf_idf(Op& op) {
  op.set(0, ElemType::kFloat);
  const Ints indexes = op.node.ints_or("ngram_indexes");
  if (!op.shape() || op.shape()->empty() || indexes.empty()) return;
  op.set(0, ElemType::kFloat,
         joined(part(*op.shape(), 0, op.shape()->size() - 1), {Dim(std::ranges::max(indexes)) + 1}));
}

}  // namespace

void add_text_ops(OpRules& rules) {
  rules.push_back(
      {"StringConcat", 20, "", [](Op& op) { infer_broadcast(op, ElemType::kString); }, evaluate_string_concat});
  rules.push_back({"StringSplit", 20, "delimiter maxsplit", infer_string_split, {}, kReference | kSizedByValues});
  rules.push_back({"StringNormalizer", 10, "*", infer_string_normalizer});
  rules.push_back({"RegexFullMatch", 20, "*", [](Op& op) { infer_broadcast(op, ElemType::kBool); }});
  rules.push_back({"TfIdfVectorizer", 9, "*", infer_tf_idf});
}

}  // namespace ofn
