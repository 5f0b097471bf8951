#include "io/save.h"

#include <set>

#include "io/model_reader.h"
#include "ir/limits.h"

namespace ofn {
namespace {

constexpr size_t kLongestTextSearched = 16 << 20;
constexpr int kMostNames = 100;

bool is_taken(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

// Follows symlinks up to the folder, and no further.
fs::path in_real_folder(const fs::path& path) {
  std::error_code unresolved;
  return fs::weakly_canonical(fs::absolute(path).parent_path(), unresolved) / path.filename();
}

// The names that the target's data file may have, and which of them other models read.
class DataNames {
 public:
  DataNames(fs::path target, const fs::path& source) : target_(in_real_folder(target)), source_(source) {}

  fs::path path(int number) const {
    return target_.parent_path() /
           (number == 0 ? usual_data_name(target_) : text(target_.filename().native(), ".", number, ".data"));
  }

  // The first name that is free, or whose file no other model reads.
  int first_usable() {
    int number = 0;
    while (is_taken(path(number)) && !is_unclaimed(path(number))) ++number;
    return number;
  }

  int first_free() const {
    int number = 0;
    while (is_taken(path(number))) ++number;
    return number;
  }

  // Removes what earlier versions of the target left behind.
  void remove_unclaimed(int except) {
    for (int number = 0, gap = 0; number < kMostNames && gap < 2; ++number) {
      const bool taken = is_taken(path(number));
      gap = taken ? 0 : gap + 1;
      if (std::error_code ignored; taken && number != except && is_unclaimed(path(number)))
        fs::remove(path(number), ignored);
    }
  }

 private:
  bool is_unclaimed(const fs::path& data) {
    if (fs::is_directory(data)) return false;
    if (!claimed_) survey();
    return !unreadable_ && !claimed_->contains(data);
  }

  // A model reads data from its own folder or below, so the other readers are beside the target or above it.
  void survey() {
    claimed_.emplace();
    const fs::path folder = target_.parent_path();
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) note_claims(*entry);
    unreadable_ |= bool(error);
    for (fs::path above = folder; above != above.parent_path();) {
      above = above.parent_path();
      for (fs::directory_iterator entry(above, error), end; entry != end; entry.increment(error)) {
        if (entry->path().extension() == ".onnx") note_claims(*entry);
      }
    }
    if (!source_.empty()) note_claims(in_real_folder(source_));
  }

  void note_claims(const fs::path& other) {
    std::error_code gone;
    if (other == target_ || !fs::is_regular_file(other, gone)) return;
    if (other.filename().native().starts_with(kTemporaryPrefix)) return;  // left by a kill, and read by nobody
    const auto claim = [&](const fs::path& location) {
      claimed_->insert(in_real_folder(other.parent_path() / location));
    };
    if (fs::is_symlink(other, gone)) claim(fs::read_symlink(other, gone));
    std::shared_ptr<const Blob> file;
    try {
      file = open_file(other);
      std::set<std::string_view> locations;
      Runtime unused;
      read_model(
          file,
          [&](std::string_view location, int64_t, int64_t, std::string_view) {
            if (locations.insert(location).second) claim(location);
            return Span{};
          },
          unused);
    } catch (const Error&) {
      if (!file) return void(unreadable_ |= other.parent_path() == target_.parent_path() && fs::exists(other, gone));
      // It may be a model in a text format, or one that only we refuse.
      const Lease head(Span::within(file, file->view().substr(0, kLongestTextSearched)));
      for (int number = 0; number < first_free(); ++number) {
        const size_t found = head.view().find(path(number).filename().native());
        if (found != std::string_view::npos && head.view().substr(0, found).find("location") != std::string_view::npos)
          claimed_->insert(path(number));
      }
    }
  }

  fs::path target_, source_;
  std::optional<std::set<fs::path>> claimed_;
  bool unreadable_ = false;
};

// Removes a file unless it is told to keep it.
struct Provisional {
  fs::path path;
  ~Provisional() {
    if (std::error_code ignored; !path.empty()) fs::remove(path, ignored);
  }
};

}  // namespace

std::string usual_data_name(const fs::path& target) { return target.filename().native() + ".data"; }

Saved save_model(const Model& model, ModelLayout layout, const fs::path& target, const fs::path& source,
                 Runtime& runtime) {
  if (layout.model.size > limits::kProtobufBytes) {
    throw Error("limit", text("the result needs ", layout.model.size,
                              " bytes in one file, past protobuf's 2 GiB; use external data"));
  }
  if (fs::exists(target) && !fs::is_regular_file(target)) {
    throw Error("io", text("cannot write ", target.native(), ": it is not a regular file"));
  }
  if (target.has_parent_path()) fs::create_directories(target.parent_path());
  // In place there is no other copy, so the new one must reach the disk before the old one goes.
  std::error_code unrelated;
  const bool replaces = is_taken(target), in_place = fs::equivalent(source, target, unrelated);
  const auto write = [&](const Layout& contents, const fs::path& path) {
    PendingFile file(path);
    contents.write_to(file, runtime);
    if (in_place) file.flush_to_disk();
    runtime.poll();
    file.publish();
  };
  DataNames names(target, source);
  if (!layout.data) {
    write(layout.model, target);
    if (replaces) names.remove_unclaimed(-1);
    return {layout.size(), ""};
  }

  const auto write_model_reading = [&](const fs::path& data) {
    if (layout.placement.location != data.filename())
      layout = lay_out(model, layout.placement.mode, data.filename(), runtime);
    write(layout.model, target);
  };
  // The old model may read the name that we want. So the new one first reads a free name, and then moves over.
  const int wanted = names.first_usable();
  int used = replaces && is_taken(names.path(wanted)) ? names.first_free() : wanted;
  write(*layout.data, names.path(used));
  Provisional data{names.path(used)};
  write_model_reading(data.path);
  data.path.clear();
  if (used != wanted) {
    // A copy, since onnx refuses a data file that has a second hard link.
    try {
      fs::remove(names.path(wanted));
      const Span staged = Span::of(open_file(names.path(used)));
      write({{{0, {staged, nullptr}}}, staged.size}, names.path(wanted));
      write_model_reading(names.path(wanted));
      fs::remove(names.path(std::exchange(used, wanted)));
    } catch (const Error&) {
      // The new model is whole already. Only its data file's name is not the usual one.
    }
  }
  if (replaces) names.remove_unclaimed(used);
  return {layout.size(), names.path(used).filename()};
}

}  // namespace ofn
