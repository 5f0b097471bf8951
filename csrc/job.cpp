#include "job.h"

#include <unordered_map>

#include "io/model_reader.h"
#include "ir/limits.h"
#include "passes/annotate.h"
#include "passes/inside_tensors.h"
#include "platform/checked.h"

namespace ofn {
namespace {

constexpr int kMostRestarts = 8;

OpCounts count_ops(const Model& model) {
  std::unordered_map<std::string_view, int64_t> standard;
  OpCounts counts;
  for_each_node(model, [&](const Node& node) {
    ++(node.domain.empty() ? standard[node.op_type] : counts[text(node.domain, ".", node.op_type)]);
  });
  for (const auto& [op_type, count] : standard) counts[std::string(op_type)] += count;
  return counts;
}

}  // namespace

Job::Job(std::shared_ptr<const Blob> input, std::shared_ptr<Source> source, Options options, Runtime services,
         RunReference run_reference)
    : runtime(std::move(services)),
      input_(std::move(input)),
      source_(std::move(source)),
      options_(std::move(options)),
      run_reference_(std::move(run_reference)) {}

// Reads the model afresh, which costs little, since no weight is touched.
Session Job::start(unsigned passes) {
  layout_.reset();
  model_.reset();
  model_ = read_model(
      input_,
      [&](std::string_view location, int64_t offset, int64_t size, std::string_view tensor) {
        return source_ ? source_->range(location, offset, size, tensor) : Span{nullptr, nullptr, size};
      },
      runtime);
  // Tensors may overlap in a data file, and a small file must not buy a large budget that way.
  bytes_before = std::min(model_->stored_bytes, input_->size() + (source_ ? source_->data_size() : 0));
  if (ops_before.empty()) ops_before = count_ops(*model_);
  runtime.value_bytes_limit = limits::value_bytes(bytes_before);
  runtime.work_left = limits::work(bytes_before);
  runtime.work_ran_out = false;
  runtime.kernel_nodes.clear();
  reference_nodes.clear();

  // Training graphs refer to the model's values by name, and change its weights.
  Session session{*model_, runtime, model_->has_training_info ? 0 : passes};
  session.reference_work_left = 4 * limits::kReferenceWork;
  session.body_visits_left = limits::body_visits(std::ssize(model_->all_nodes()));
  if (run_reference_) session.reference = std::bind_front(&Job::evaluate_in_reference, this);

  change_interface(session, options_.interface);
  return session;
}

void Job::attempt(unsigned passes, std::optional<int64_t> growth, int64_t baseline) {
  for (int restarts = 0;; ++restarts) {
    Session session = start(restarts < kMostRestarts ? passes : 0);
    session.growth.left = growth.value_or(allowance());
    const std::vector<LoadRisk> risks = run_passes(session, options_.interface.changes_anything(), frozen_);
    if (!risks.empty() && restarts <= kMostRestarts) {
      frozen_.insert(frozen_.end(), risks.begin(), risks.end());
      continue;
    }
    explanations = explain(session);
    applied = session.applied;
    budget_ran_out |= session.growth.ran_out || runtime.work_ran_out || session.body_visits_left <= 0;
    // New annotations get the room that is left.
    for (const Annotate which : {Annotate::kAll, Annotate::kControlFlow, Annotate::kNone}) {
      if (session.selects(kInferTypes)) add_annotations(*model_, which);
      layout_ = lay_out_for(data_name_, session.passes == 0 ? INT64_MAX : largest_result(baseline));
      if (!session.selects(kInferTypes) || excess(baseline) <= 0) break;
      budget_ran_out = true;
    }
    return;
  }
}

int64_t Job::allowance() const { return options_.max_growth.value_or(bytes_before / 100 + (64 << 10)); }

int64_t Job::largest_result(int64_t baseline) const {
  return capped_add(std::max(baseline, bytes_before), allowance());
}

int64_t Job::excess(int64_t baseline) const { return layout_->size() - largest_result(baseline); }

void Job::fold(std::string data_name) {
  data_name_ = std::move(data_name);
  attempt(options_.passes, std::nullopt, 0);
  // The passes only estimate sizes. So that the limit on growth is a promise, a result past it is made again with less.
  if (excess(0) > 0 && options_.passes != 0) {
    attempt(0, 0, 0);
    const int64_t unedited = layout_->size();  // more than the input, if pins or the data's new place add to it
    attempt(options_.passes, std::nullopt, unedited);
    if (const int64_t over = excess(unedited); over > 0) {
      budget_ran_out = true;
      attempt(options_.passes, std::max<int64_t>(0, allowance() - 2 * over), unedited);
    }
    if (excess(unedited) > 0) attempt(0, 0, unedited);
  }
  ops_after = count_ops(*model_);
  bytes_after = layout_->size();
}

ModelLayout Job::lay_out_for(const std::string& data_name, int64_t largest) {
  const ExternalData mode = data_name.empty() ? ExternalData::kInline : options_.external_data;
  return lay_out(*model_, {mode, model_->has_external_data, data_name, InsideTensors(*model_)}, runtime, largest);
}

Saved Job::save(Target& target) {
  ModelLayout layout = target.data_name(0) == data_name_ ? *layout_ : lay_out_for(target.data_name(0));
  if (layout.model.size > limits::kProtobufBytes) {
    throw Error("limit", text("the result needs ", layout.model.size,
                              " bytes in one file, past protobuf's 2 GiB; use external data"));
  }
  const auto model_reading = [&](const std::string& data_name) {
    if (!layout.data || data_name == layout.placement.location) return layout.model;
    Placement renamed = layout.placement;
    renamed.location = data_name;
    return lay_out(*model_, std::move(renamed), runtime).model;
  };
  return target.save(model_reading, layout.data, source_.get(), runtime);
}

std::shared_ptr<Blob> Job::serialize() {
  if (layout_->model.size > limits::kProtobufBytes) {
    throw Error("limit", "the result is past protobuf's 2 GiB; fold_file can write it with external data");
  }
  return layout_->model.write_to_memory(runtime);
}

std::vector<std::string> Job::nodes_of_type(std::string_view op_type) const {
  std::vector<std::string> labels;
  for_each_node(std::as_const(*model_), [&](const Node& node) {
    if (node.op_type == op_type || (!node.domain.empty() && text(node.domain, ".", node.op_type) == op_type))
      labels.push_back(node.label());
  });
  return labels;
}

std::vector<TensorPtr> Job::evaluate_in_reference(const Node& node, int64_t opset,
                                                  const std::vector<TensorPtr>& inputs) {
  std::vector<TensorPtr> results;
  for (std::string& message :
       run_reference_(lay_out_call(node, opset, inputs, runtime).write_to_memory(runtime)->view())) {
    const Span bytes = Span::of(Blob::borrow(runtime.strings.emplace_back(std::move(message))));
    const TensorPtr tensor = read_tensor(bytes, {}, runtime).tensor;
    results.push_back(tensor->view(tensor->shape()));
  }
  if (!results.empty()) reference_nodes.push_back(node.label());
  return results;
}

}  // namespace ofn
