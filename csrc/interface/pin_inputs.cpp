#include <cmath>
#include <set>

#include "interface/formula.h"
#include "interface/interface.h"

namespace ofn {
namespace {

constexpr int64_t kPinnedBothWays = -1;

Error refusal(const Declaration& input, std::string_view why) { return {"option", text(input.value->name, ": ", why)}; }

// In IR 3 the weights are listed as inputs, but cannot be fed.
std::vector<const Declaration*> real_inputs(const Model& model) {
  std::vector<const Declaration*> inputs = model.graph->inputs;
  std::erase_if(inputs, [&](const Declaration* input) { return model.ir_version < 4 && input->value->initializer; });
  return inputs;
}

// Only the inputs' names count. Exporters also call the rows after a filter `batch`, so the walk sizes the outputs.
void pin_named_dims(Editor& editor, const NamedSizes& sizes) {
  for (const Declaration* input : editor.model().graph->inputs) {
    editor.retype(*input, with_dims(input->type, [&](DeclaredDim& dim) {
      const auto size = sizes.find(dim.name);
      if (size != sizes.end() && size->second != kPinnedBothWays) dim = {size->second, {}, dim.denotation};
    }));
  }
}

// A name such as "past + sequence" is pinned with its parts.
void pin_formulas(Editor& editor, const NamedSizes& sizes) {
  for (const Declaration* input : editor.model().graph->inputs) {
    editor.retype(*input, with_dims(input->type, [&](DeclaredDim& dim) {
      if (const auto size = size_by_formula(dim.name, sizes)) dim = {size, {}, dim.denotation};
    }));
  }
}

void pin_dims(Editor& editor, const std::map<std::string, int64_t>& dims) {
  const NamedSizes sizes(dims.begin(), dims.end());
  std::set<std::string_view> names;
  for (const Declaration* input : real_inputs(editor.model())) {
    for (const DeclaredDim& dim : input->type.shape.value_or(std::vector<DeclaredDim>{})) {
      if (dim.has_real_name()) names.insert(dim.name);
    }
  }
  for (const auto& [name, size] : dims) {
    if (!names.contains(name)) throw unknown_name("dimension", name, {names.begin(), names.end()});
    if (size < 0) throw Error("option", text("dimension '", name, "' cannot be ", size));
    if (const int64_t derived = size_by_formula(name, sizes).value_or(size); derived != size)
      throw Error("option", text("dimension '", name, "' is ", derived, " by the other pins, got ", size));
  }
  pin_named_dims(editor, sizes);
  pin_formulas(editor, sizes);
}

// Notes in `named` the sizes that this gives to named dimensions. A size that is fixed in `changeable` is changed
// later, with a proof.
void pin_shape(Editor& editor, const Declaration& input, const Ints& sizes, NamedSizes& named,
               const DeclaredType& changeable) {
  DeclaredType type = input.type;
  if (!type.shape) type.shape.emplace(sizes.size());
  std::vector<DeclaredDim>& shape = *type.shape;
  if (shape.size() != sizes.size()) throw refusal(input, text("its rank is ", shape.size(), ", got ", sizes.size()));
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    DeclaredDim& dim = shape[axis];
    if (sizes[axis] == -1) continue;
    if (sizes[axis] < 0) throw refusal(input, text("axis ", axis, " cannot be ", sizes[axis]));
    // Some exporters write 0 for any size.
    if (changeable.shape && (*changeable.shape)[axis].value > 0 && sizes[axis] > 0) continue;
    if (dim.value > 0 && dim.value != sizes[axis])
      throw refusal(input, text("axis ", axis, " is ", *dim.value, ", got ", sizes[axis]));
    if (dim.has_real_name()) {
      int64_t& size = named.emplace(dim.name, sizes[axis]).first->second;
      if (size != sizes[axis]) size = kPinnedBothWays;
    }
    dim = {sizes[axis], {}, dim.denotation};
  }
  editor.retype(input, std::move(type));
}

TensorPtr as_tensor(const Declaration& input, const InputElements& given, const Ints& shape) {
  const ElemType type = input.type.elem;
  return std::visit(
      [&]<class T>(const std::vector<T>& elements) -> TensorPtr {
        if (element_count(shape) != std::ssize(elements)) throw refusal(input, "the value's rows differ in length");
        if constexpr (std::is_same_v<T, std::string>) {
          if (type == ElemType::kString) return Tensor::of_strings(shape, {elements.begin(), elements.end()});
        } else if (is_real(type) && type != ElemType::kFloat8E8M0) {
          const auto fits = [&](T value) {
            const auto real = double(value);
            if (is_float(type)) return !std::isfinite(real) || std::isfinite(rounded(type, real));
            if constexpr (std::is_integral_v<T>) return value >= lowest(type) && value <= highest(type);
            return real == std::trunc(real) && std::fabs(real) <= 0x1p53 && real >= double(lowest(type)) &&
                   real <= double(highest(type));
          };
          if (std::ranges::all_of(elements, fits)) return Tensor::of(type, shape, elements);
        }
        throw refusal(input, text("the value does not fit its type, ", info(type).name));
      },
      given);
}

}  // namespace

const Declaration& find_input(const Model& model, const InterfaceOptions& options, std::string_view name) {
  if (name.empty()) {
    std::vector<const Declaration*> fed = model.graph->inputs;
    std::erase_if(fed, [](const Declaration* input) { return input->value->initializer; });
    if (fed.size() != 1) throw Error("option", text("the model has ", fed.size(), " inputs, so a shape needs a name"));
    name = fed[0]->value->name;
  }
  std::vector<std::string_view> names;
  for (const Declaration* input : real_inputs(model)) {
    if (input->value->name == name && input->type.kind != TypeKind::kTensor)
      throw refusal(*input, "it is not a tensor");
    if (input->value->name == name) return *input;
    names.push_back(input->value->name);
  }
  for (const auto& [old, now] : options.rename) {
    if (now == name && std::ranges::count(names, old) > 0) return find_input(model, options, old);
  }
  throw unknown_name("input", name, std::move(names));
}

Error unknown_name(std::string_view what, std::string_view name, std::vector<std::string_view> valid) {
  constexpr size_t kMostListed = 40;
  // Where there are too many to list, those that start most like it help most.
  const auto shared = [&](std::string_view other) { return std::ranges::mismatch(other, name).in1 - other.begin(); };
  if (valid.size() > kMostListed) std::ranges::stable_sort(valid, std::greater{}, shared);
  std::string message = text("there is no ", what, " '", name, "'; the model has ", valid.empty() ? "none" : "");
  for (size_t index = 0; index < std::min(valid.size(), kMostListed); ++index)
    message += text(index ? ", '" : "'", valid[index], "'");
  if (valid.size() > kMostListed) message += text(" and ", valid.size() - kMostListed, " more");
  return {"option", std::move(message)};
}

void pin_inputs(Editor& editor, const InterfaceOptions& options, const std::function<bool(std::string_view)>& applies) {
  const Model& model = editor.model();
  std::map<std::string_view, DeclaredType> changeable;
  for (const auto& [name, sizes] : options.input_shapes) {
    const Declaration* input = applies(name) ? &find_input(model, options, name) : nullptr;
    if (input && !input->value->initializer) changeable[name] = input->type;
  }
  if (applies({})) pin_dims(editor, options.dims);
  NamedSizes named;
  for (const auto& [name, sizes] : options.input_shapes) {
    if (applies(name)) pin_shape(editor, find_input(model, options, name), sizes, named, changeable[name]);
  }
  for (const auto& [name, value] : options.input_values) {
    if (!applies(name)) continue;
    const Declaration& input = find_input(model, options, name);
    // A bare number also serves for an input of shape [1].
    const auto& [given_shape, elements] = value;
    const Ints shape = given_shape.empty() && input.type.shape ? Ints(input.type.shape->size(), 1) : given_shape;
    pin_shape(editor, input, shape, named, {});
    editor.make_initializer(*input.value, as_tensor(input, elements, shape));
  }
  pin_named_dims(editor, named);
  named.insert(options.dims.begin(), options.dims.end());
  pin_formulas(editor, named);
  for (const Declaration* input : real_inputs(model)) {
    if (options.freeze_initializers && input->value->initializer)
      editor.make_initializer(*input->value, input->value->initializer);
  }
  std::vector<const Declaration*> inputs = model.graph->inputs;
  std::erase_if(inputs, [](const Declaration* input) { return !input->value->is_input; });
  editor.set_inputs(std::move(inputs));
}

}  // namespace ofn
