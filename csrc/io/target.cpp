#include "io/target.h"

#include <charconv>

#include "io/paths.h"

namespace ofn {
namespace {

constexpr size_t kLongestName = 255;
constexpr int kNoData = -1;

Error refusal(const fs::path& path, std::string_view why) {
  return {"io", text("cannot write ", path.native(), ": ", why)};
}

// The N of NAME.N.data, or 0.
int number_in(const fs::path& name) {
  const std::string digits = name.stem().extension();
  int number = 0;
  if (!digits.empty()) std::from_chars(digits.data() + 1, digits.data() + digits.size(), number);
  return std::max(number, 0);
}

FileInfo fill(const PendingFile& file, const Layout& contents, bool flush_to_disk, const Source* source,
              const Runtime& runtime) {
  contents.write_to(file, runtime);
  const FileInfo written = file.finish(flush_to_disk);
  runtime.poll();
  if (source) source->check_unchanged();
  return written;
}

}  // namespace

bool is_special_file(const fs::path& path) {
  if (const auto file = file_info(path); file && !file->is_regular) return true;
  return std::ranges::any_of(link_chain(entry_of(path)), lists_open_files, &fs::path::parent_path);
}

// The replacing of an old target, within its turn.
class Target::Replacement {
 public:
  Replacement(Target& target, const Source* source, const Runtime& runtime)
      : target_(target), turn_(*target.turn_), source_(source), runtime_(runtime) {
    target.refuse_special_file();
    if (source) model_access_.sources = data_access_.sources = source->access();
    if (const auto old = file_info(target.path_)) examine_old_target(*old);
    remove_unread_data();
  }

  Saved run(const ModelReading& model_reading, const std::optional<Layout>& data) {
    Saved saved;
    const auto publish_model = [&](int number) {
      const std::string name = number == kNoData ? "" : target_.data_name(number);
      const Layout model = model_reading(name);
      if (data) flush_names();
      write(target_.path_, model, model_access_, kNoData)->replace_target();
      has_new_model_ = true;
      in_use_ = {number};
      saved = {model.size + (data ? data->size : 0), name};
    };

    // The old model reads its data until it is replaced, so the new one starts with a free name.
    int first = kNoData;
    try {
      while (data && first == kNoData) {
        const int number = target_.first_free_number();
        if (write(data_path(number), *data, data_access_, number)->create_target()) first = number;
      }
      publish_model(first);
    } catch (...) {
      remove_unread_data();
      throw;
    }
    int earlier = 0;
    while (earlier < first && !is_disposable(earlier)) ++earlier;
    if (earlier < first) {
      try {
        // A copy, since onnx refuses a data file that has a second hard link.
        const Layout copy = Layout::of(Span::of(Blob::of(InputFile(data_path(first)))));
        flush_names();
        write(data_path(earlier), copy, data_access_, earlier)->replace_target();
        publish_model(earlier);
      } catch (const Error&) {
        // The new model is whole already. Only its data file's name is not the usual one.
      } catch (const Cancelled&) {
      }
    }
    remove_unread_data();
    return saved;
  }

 private:
  const fs::path& entry() {
    if (entry_.empty()) entry_ = entry_of(target_.path_);
    return entry_;
  }
  fs::path data_path(int number) { return entry().parent_path() / target_.data_name(number); }

  void examine_old_target(const FileInfo& old) {
    model_access_.predecessor = old.access;
    data_access_.sources.push_back(old.access);
    const DataLocations read = data_locations(target_.path_);
    if (source_ && source_->reads(entry())) throw refusal(target_.path_, "it is a data file of the source");
    if (!read.is_binary_model) {
      // The batch itself may just have written a data file, so for such a name its listing is too old.
      const uint64_t batch = target_.path_.extension() == ".data" ? 0 : target_.batch_;
      if (const auto reader = target_.neighbours_->find_reader(entry(), entry(), batch); reader && reader->is_certain)
        throw refusal(target_.path_, text("it is a data file of ", reader->model.native()));
    }
    for (const std::string& location : read.names) {
      const fs::path name = fs::path(location).lexically_normal();
      for (const int number : {0, number_in(name)}) {
        const auto file = name == target_.data_name(number) ? entry_info(data_path(number)) : std::nullopt;
        if (!file || !(file->is_regular || file->is_link)) continue;
        turn_.note_data_file(number, *file);
        in_use_.insert(number);
        if (const auto behind = file_info(data_path(number))) data_access_.predecessor = behind->access;
      }
    }
  }

  // Rule 4.
  bool is_disposable(int number) {
    const fs::path path = data_path(number);
    const auto file = entry_info(path);
    if (!file || !turn_.is_noted(number, *file)) return false;
    if (source_ && !target_.in_place_ && source_->reads(path)) return false;
    return !target_.neighbours_->find_reader(path, entry(), target_.batch_);
  }

  // A file that stays does no harm, so this never fails a save.
  void remove_unread_data() try {
    for (const int number : turn_.noted_numbers()) {
      if (in_use_.contains(number) || !is_disposable(number)) continue;
      flush_names();
      fs::remove(data_path(number));
    }
  } catch (const std::exception&) {
  }

  // In place there is no other copy, so each step reaches the disk before the next depends on it.
  void flush_names() {
    if (target_.in_place_) flush_folder(entry().parent_path());
  }

  std::unique_ptr<PendingFile> write(const fs::path& path, const Layout& contents, const NewAccess& access,
                                     int data_number) {
    auto file = std::make_unique<PendingFile>(path, access, turn_.temporary_name());
    const FileInfo written = fill(*file, contents, target_.in_place_, source_, runtime_);
    if (data_number != kNoData) turn_.note_data_file(data_number, written);
    if (source_ && target_.in_place_ && !has_new_model_ && source_->is_replaced())
      throw refusal(target_.path_, "another program replaced it during the fold");
    return file;
  }

  Target& target_;
  Turn& turn_;
  const Source* source_;
  const Runtime& runtime_;
  fs::path entry_;
  NewAccess model_access_, data_access_;
  std::set<int> in_use_;  // the data names that the target reads now
  bool has_new_model_ = false;
};

Target::Target(fs::path path, std::string data_stem, std::shared_ptr<Neighbours> neighbours, uint64_t batch,
               std::function<void()> stop_if_asked)
    : path_(std::move(path)),
      data_stem_(std::move(data_stem)),
      neighbours_(std::move(neighbours)),
      batch_(batch),
      stop_if_asked_(std::move(stop_if_asked)) {}

void Target::expect_source(const fs::path& source) {
  if (!entry_info(path_)) return;
  refuse_special_file();
  // Resolving paths takes longer than ruling it out.
  const bool may_be_source = source.filename() == path_.filename() || fs::is_symlink(source);
  in_place_ = may_be_source && leads_through(source, entry_of(path_));
  if (in_place_) take_turn();
}

void Target::refuse_special_file() const {
  const auto old = entry_info(path_);
  if (old && !old->is_regular && is_special_file(path_)) throw refusal(path_, "it is not a regular file");
}

void Target::take_turn() {
  if (!turn_) turn_.emplace(path_, stop_if_asked_);
}

std::string Target::data_name(int number) const {
  const std::string ending = number == 0 ? ".data" : text(".", number, ".data");
  size_t length = std::min(data_stem_.size(), kLongestName - ending.size());
  const auto is_within_a_character = [](char c) { return (c & 0xc0) == 0x80; };
  while (length > 0 && is_within_a_character(data_stem_[length])) --length;
  while (length > 0 && data_stem_[length - 1] == '.') --length;  // onnx refuses a location with ".." in it
  return data_stem_.substr(0, length) + ending;
}

int Target::first_free_number() const {
  int number = 0;
  while (entry_info(path_.parent_path() / data_name(number))) ++number;
  return number;
}

// Nothing is replaced, so this needs no turn. It gives up if another writer takes one of the names first.
std::optional<Saved> Target::create(const ModelReading& model_reading, const std::optional<Layout>& data,
                                    const Source* source, const Runtime& runtime) const {
  const NewAccess access{std::nullopt, source ? source->access() : std::vector<Access>{}};
  const std::string name = data ? data_name(first_free_number()) : "";
  const fs::path data_path = path_.parent_path() / name;
  const Layout model = model_reading(name);
  std::optional<PendingFile> data_file;
  if (data) fill(data_file.emplace(data_path, access), *data, false, source, runtime);
  PendingFile model_file(path_, access);
  fill(model_file, model, false, source, runtime);

  if (data && !data_file->create_target()) return std::nullopt;
  data_file.reset();
  const auto take_back = [&] {
    if (std::error_code ignored; data) fs::remove(data_path, ignored);
  };
  try {
    if (model_file.create_target()) return Saved{model.size + (data ? data->size : 0), name};
  } catch (const Error&) {
    take_back();
    throw;
  }
  take_back();
  return std::nullopt;
}

Saved Target::save(const ModelReading& model_reading, const std::optional<Layout>& data, const Source* source,
                   const Runtime& runtime) {
  if (path_.has_parent_path()) fs::create_directories(path_.parent_path());
  while (!entry_info(path_)) {
    if (const auto saved = create(model_reading, data, source, runtime)) return *saved;
  }
  take_turn();
  return Replacement(*this, source, runtime).run(model_reading, data);
}

}  // namespace ofn
