// The options that change a model's interface: pinning its inputs, and cutting it.
#pragma once

#include <variant>

#include "analysis/analysis.h"
#include "ir/editor.h"

namespace ofn {

using InputElements = std::variant<Ints, std::vector<double>, std::vector<std::string>>;
using InputValue = std::pair<Ints, InputElements>;  // with its shape first

struct InterfaceOptions {
  std::map<std::string, Ints> input_shapes;  // -1 leaves an axis as it is
  std::map<std::string, int64_t> dims;
  std::map<std::string, InputValue> input_values;
  std::vector<std::string> inputs, outputs;
  bool freeze_initializers = false;

  bool cuts() const { return !inputs.empty() || !outputs.empty(); }
  bool changes_anything() const {
    return cuts() || freeze_initializers || !input_shapes.empty() || !dims.empty() || !input_values.empty();
  }
};

// Applies the pins of every input for which `applies` holds. The options must outlive the model.
void pin_inputs(Editor& editor, const InterfaceOptions& options, const std::function<bool(std::string_view)>& applies);

// Needs the facts of a walk. Inputs that the new outputs do not need are dropped.
void cut_model(Editor& editor, const Analysis& analysis, const InterfaceOptions& options);

// Refuses a name, and lists those that would do.
Error unknown_name(std::string_view what, std::string_view name, std::vector<std::string_view> valid);

}  // namespace ofn
