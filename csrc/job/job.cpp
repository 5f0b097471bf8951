#include "job/job.h"

namespace ofn {

constexpr int64_t kReleasedFrom = 8 << 20;

Saved Job::save(Target& target) {
  const ModelLayout layout = &target == task_.target ? folded_.layout : folded_.attempt->lay_out_for(&target);
  if (layout.model.size > limits::kProtobufBytes) {
    throw Error("limit", text("the result needs ", layout.model.size,
                              " bytes in one file, past protobuf's 2 GiB; use external data"));
  }
  const auto model_reading = [&](const std::string& data_name) {
    if (!layout.data || data_name == layout.placement.location) return layout.model;
    Placement renamed = layout.placement;
    renamed.location = data_name;
    return lay_out(session().model, std::move(renamed), task_.runtime).model;
  };
  // Reading the graph left a page in memory for each weight, and such a page may be a huge one.
  if (const Blob& input = *task_.input; input.size() >= kReleasedFrom) input.release(input.data(), input.size());
  std::vector<std::string> kept;
  for (const auto& [location, bytes] : layout.left_in_place) kept.emplace_back(location);
  Saved saved = target.save(model_reading, layout.data, task_.source.get(), task_.runtime, kept);
  saved.bytes += layout.bytes_left_in_place();
  saved.kept_files = std::move(kept);
  return saved;
}

std::shared_ptr<Blob> Job::serialize() const {
  if (folded_.layout.model.size > limits::kProtobufBytes) {
    throw Error("limit", "the result is past protobuf's 2 GiB; fold_file can write it with external data");
  }
  return folded_.layout.model.write_to_memory(task_.runtime);
}

void Job::analyse_if_not_yet() {
  Analysis& analysis = folded_.attempt->session().analysis;
  if (!analysis.was_walked(*analysis.model.graph)) analysis.walk_model();
}

std::vector<Rejection> Job::rejections(const Profile& profile) {
  if (profile.max_rank) analyse_if_not_yet();
  return find_rejections(session(), profile);
}

std::vector<Refusal> Job::refusals(const Converter& converter) {
  analyse_if_not_yet();
  return find_refusals(session(), converter, folded_.why_versions_stay);
}

}  // namespace ofn
