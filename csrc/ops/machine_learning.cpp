// The shapes of the operators of ai.onnx.ml. Those on maps stay unknown.
#include "ops/registry.h"

namespace ofn {
namespace {

// A vector is one row.
Dim rows(const Op& op) {
  const Shape* x = op.shape();
  decline_unless(!x || x->size() == 1 || x->size() == 2, "its input is no table");
  return !x ? Dim() : x->size() == 1 ? Dim(1) : (*x)[0];
}

bool has_list(const Op& op, std::string_view name) { return op.node.find(name) && op.node.find(name)->list_size() > 0; }

Rule regressor(std::string_view targets) {
  return [=](Op& op) {
    const bool is_stated = !targets.empty() && op.node.find(targets);
    op.set(0, op.node.op_type == "TreeEnsemble" ? op.elem() : ElemType::kFloat,
           Shape{rows(op), is_stated ? Dim(op.node.int_or(targets, 1)) : Dim()});
  };
}

// Runtimes add a column of scores to some classifiers of two classes, so their number is left open.
void infer_classifier(Op& op) {
  op.set(0, has_list(op, "classlabels_strings") ? ElemType::kString : ElemType::kInt64, Shape{rows(op)});
  op.set(1, ElemType::kFloat, Shape{rows(op), {}});
}

void infer_floats(Op& op) { op.set(0, ElemType::kFloat, op.in(0).type.shape); }

void infer_category_mapper(Op& op) {
  const ElemType to = op.elem() == ElemType::kString ? ElemType::kInt64 : ElemType::kString;
  op.set(0, is_known(op.elem()) ? to : ElemType::kUnknown, op.in(0).type.shape);
}

void infer_label_encoder(Op& op) {
  const Attribute* values = op.node.find("values_tensor");
  const ElemType to = values && !values->tensors.empty() ? values->tensors[0]->type()
                      : has_list(op, "values_strings")   ? ElemType::kString
                      : has_list(op, "values_int64s")    ? ElemType::kInt64
                      : has_list(op, "values_floats")    ? ElemType::kFloat
                                                         : ElemType::kUnknown;
  op.set(0, to, op.in(0).type.shape);
}

void infer_one_hot_encoder(Op& op) {
  op.set(0, ElemType::kFloat);
  const Attribute* categories = op.node.find(has_list(op, "cats_int64s") ? "cats_int64s" : "cats_strings");
  if (op.shape() && categories) op.set(0, ElemType::kFloat, joined(*op.shape(), {categories->list_size()}));
}

void infer_feature_extractor(Op& op) {
  const Shape* x = op.keep_elem();
  if (!x || x->size() < 2) return;  // of a vector, ONNX infers a vector and ONNX Runtime computes a row
  op.set(0, op.elem(), joined(part(*x, 0, x->size() - 1), {op.shape(1) ? product(*op.shape(1)) : Dim()}));
}

}  // namespace

void add_machine_learning_ops(OpRules& rules) {
  const auto add = [&](std::string_view name, Rule infer) {
    rules.push_back({name, 1, "*", std::move(infer), {}, 0, {}, "ai.onnx.ml"});
  };
  add("ArrayFeatureExtractor", infer_feature_extractor);
  add("Binarizer", same_as_input);
  add("CategoryMapper", infer_category_mapper);
  add("FeatureVectorizer", regressor(""));
  add("Imputer", same_as_input);
  add("LabelEncoder", infer_label_encoder);
  add("LinearClassifier", infer_classifier);
  add("LinearRegressor", regressor("targets"));
  add("Normalizer", infer_floats);
  add("OneHotEncoder", infer_one_hot_encoder);
  add("SVMClassifier", infer_classifier);
  add("SVMRegressor", regressor(""));
  add("Scaler", infer_floats);
  add("TreeEnsemble", regressor("n_targets"));
  add("TreeEnsembleClassifier", infer_classifier);
  add("TreeEnsembleRegressor", regressor("n_targets"));
}

}  // namespace ofn
