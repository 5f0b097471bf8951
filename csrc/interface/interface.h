// The options that change a model's interface: its pins and cuts, and the sizes, names and types of its ports.
#pragma once

#include <variant>

#include "passes/batch/change_batch.h"

namespace ofn {

using InputElements = std::variant<Ints, std::vector<double>, std::vector<std::string>>;
using InputValue = std::pair<Ints, InputElements>;  // with its shape first

struct InterfaceOptions {
  std::map<std::string, Ints> input_shapes;  // -1 leaves an axis as it is
  std::map<std::string, int64_t> dims;
  std::map<std::string, InputValue> input_values;
  std::vector<std::string> inputs, outputs;
  bool freeze_initializers = false, dynamic_batch = false;
  std::map<std::string, std::string> rename, input_types, output_types;
  // For the original of a check: the batch, the names and the types stay.
  bool keeps_ports = false;

  bool cuts() const { return !inputs.empty() || !outputs.empty(); }
  bool changes_anything() const {
    return cuts() || freeze_initializers || !input_shapes.empty() || !dims.empty() || !input_values.empty() ||
           dynamic_batch || (!keeps_ports && (!rename.empty() || retypes()));
  }
  bool retypes() const { return !input_types.empty() || !output_types.empty(); }
};

// What the options ask of sizes that are fixed.
struct SizeChanges {
  std::optional<BatchChange> batch;
  std::vector<std::pair<const Declaration*, DeclaredType>> resized;  // inputs, with their batch as it was
};

// Applies the pins of every input for which `applies` holds. The options must outlive the model.
void pin_inputs(Editor& editor, const InterfaceOptions& options, const std::function<bool(std::string_view)>& applies);

// Needs the facts of a walk. Inputs that the new outputs do not need are dropped.
void cut_model(Editor& editor, const Analysis& analysis, const InterfaceOptions& options);

// Comes after the pins and the cuts. A batch that is dynamic already is pinned to 1, from where it can be proved.
SizeChanges plan_size_changes(Editor& editor, const InterfaceOptions& options);

// Gives the inputs those types. Throws with the name of a node that holds something made for the old sizes.
void resize_inputs(Session& session, const SizeChanges& changes);

// With a Cast after each such input and before each such output.
void retype_ports(Session& session, const InterfaceOptions& options);
// Whatever else has one of the new names loses it.
void rename_ports(Editor& editor, const InterfaceOptions& options);

// An input that can be fed, and is a tensor. No name stands for the only one. It may also be named by its new name.
const Declaration& find_input(const Model& model, const InterfaceOptions& options, std::string_view name);

// Refuses a name, and lists those that would do.
Error unknown_name(std::string_view what, std::string_view name, std::vector<std::string_view> valid);

}  // namespace ofn
