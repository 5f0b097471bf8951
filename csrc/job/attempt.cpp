#include "job/attempt.h"

#include <unordered_map>

#include "io/model_reader.h"
#include "loaders/inside_tensors.h"
#include "loaders/misreadings.h"
#include "passes/constant_fold.h"

namespace ofn {
namespace {

constexpr int64_t kUnreadShare = 32;  // of a data file that stays as it is

std::unique_ptr<Model> read(Task& task) {
  const auto find_data = [&](std::string_view location, int64_t offset, int64_t size, std::string_view tensor) {
    return task.source ? task.source->range(location, offset, size, tensor) : Span{nullptr, nullptr, size};
  };
  auto model = read_model(task.input, find_data, task.runtime);
  read_users_functions(*model, task.options.functions, task.runtime);
  return model;
}

}  // namespace

OpCounts count_ops(const Model& model) {
  std::unordered_map<std::string_view, int64_t> standard;
  OpCounts counts;
  for_each_node(model, [&](const Node& node) {
    ++(node.domain.empty() ? standard[node.op_type] : counts[text(node.domain, ".", node.op_type)]);
  });
  for (const auto& [op_type, count] : standard) counts[std::string(op_type)] += count;
  return counts;
}

Attempt::Attempt(Task& task, Passes passes, std::optional<int64_t> growth)
    : task_(task),
      model_(read(task)),
      // Tensors may overlap in a data file, and a small file must not buy a large budget that way.
      bytes_before_(std::min(model_->stored_bytes, task.input->size() + (task.source ? task.source->data_size() : 0))),
      session_{
          *model_, task.runtime,
          // Training graphs refer to the model's values by name, and change its weights.
          model_->has_training_info ? Passes() : passes, Editor(*model_, find_rule),
          Analysis(*model_, task.runtime,
                   {[this](Op& op) { return evaluate_constants(op, rare_operators_ ? &*rare_operators_ : nullptr); },
                    inspect_for_loaders}),
          Storage(growth.value_or(allowance())), task.options.profile.for_model(*model_)},
      definitions_(task.definitions, task.runtime) {
  if (task.definitions.has) session_.definitions = &definitions_;
  Runtime& runtime = task.runtime;
  runtime.value_bytes_limit = limits::value_bytes(bytes_before_);
  runtime.work_left = limits::work(bytes_before_);
  runtime.work_ran_out = false;
  runtime.kernel_nodes.clear();
  if (task.run_reference && session_.selects(Pass::kConstantFold))
    rare_operators_.emplace(session_.analysis, std::bind_front(&Attempt::evaluate_in_reference, this));
}

ModelLayout Attempt::lay_out_for(const Target* target, int64_t largest) {
  using enum ExternalData;
  const ExternalData mode = target ? task_.options.external_data : kInline;
  Placement placement{mode == kShare ? kKeep : mode, model_->has_external_data, target ? target->data_name(0) : "",
                      InsideTensors(*model_)};
  const Source* source = target && target == task_.target && model_->has_external_data ? task_.source.get() : nullptr;
  const FindPlace in_source = [source](const Span& bytes) { return source->place_of(bytes); };
  if (source && mode == kShare) {
    if (!target->is_beside(*source))
      throw Error("option", "to share the source's data, the result must be in the source's folder");
    placement.stays_at = in_source;
  } else if (source && mode == kKeep && target->is_in_place() && !task_.options.interface.cuts()) {
    // The few new weights go into the model. What a cut removes must not linger, however little it is.
    ModelLayout lean = lay_out(*model_, {kKeep, false, placement.location, placement.may_be_outside, in_source},
                               task_.runtime, largest);
    const bool reads_nearly_all =
        lean.bytes_left_in_place() >= source->data_size() - source->data_size() / kUnreadShare;
    if (reads_nearly_all && !lean.data && lean.model.size - task_.input->size() <= allowance()) return lean;
  }
  return lay_out(*model_, std::move(placement), task_.runtime, largest);
}

std::vector<TensorPtr> Attempt::evaluate_in_reference(const Node& node, int64_t opset,
                                                      const std::vector<TensorPtr>& inputs) {
  Runtime& runtime = task_.runtime;
  std::vector<TensorPtr> results;
  for (std::string& message :
       task_.run_reference(lay_out_call(node, opset, inputs, runtime).write_to_memory(runtime)->view())) {
    const Span bytes = Span::of(Blob::borrow(runtime.strings.emplace_back(std::move(message))));
    const TensorPtr tensor = read_tensor(bytes, {}, runtime).tensor;
    results.push_back(tensor->view(tensor->shape()));
  }
  if (!results.empty()) reference_nodes_.push_back(node.label());
  return results;
}

}  // namespace ofn
