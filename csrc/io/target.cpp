#include "io/target.h"

#include "io/paths.h"
#include "platform/numbers.h"

namespace ofn {
namespace {

constexpr size_t kLongestName = 255;
constexpr int kNoData = -1;

Error refusal(const fs::path& path, std::string_view why) {
  return {"io", text("cannot write ", name_of(path), ": ", why)};
}

// The N of NAME.N.data, or 0.
int number_in(const fs::path& name) {
  const std::string ending = name_of(name.stem().extension());
  return ending.empty() ? 0 : std::max(parse_number<int>(ending.substr(1)).value_or(0), 0);
}

FileInfo fill(PendingFile& file, const Layout& contents, bool flush_to_disk, const Source* source,
              const Runtime& runtime) {
  (source ? source->clone_into(file, contents) : contents).write_to(file, runtime);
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
  Replacement(Target& target, Source* source, const Runtime& runtime, const std::vector<std::string>& kept)
      : target_(target), turn_(*target.turn_), source_(source), runtime_(runtime), kept_(kept) {
    target.refuse_special_file();
    if (source) model_access_.sources = data_access_.sources = source->access();
    if (const auto old = file_info(target.path_)) examine_old_target(*old);
    remove_unread_data();
  }

  Saved run(const ModelReading& model_reading, const std::optional<Layout>& data) {
    try {
      // The old model reads its data until it is replaced, so the new one starts with a free name.
      int first = kNoData;
      while (data && first == kNoData) {
        const int number = target_.first_free_number();
        if (write_data(number, *data)->create_target()) first = number;
      }
      int earlier = 0;
      while (earlier < first && !is_disposable(earlier)) ++earlier;
      Model model = write_model(model_reading, first, Turn::kModel), later_model;
      if (earlier < first) later_model = write_model(model_reading, earlier, Turn::kLaterModel);
      if (source_ && target_.in_place_ && source_->is_replaced())
        throw refusal(target_.path_, "another program replaced it during the fold");
      if (source_ && target_.in_place_) source_->let_go();
      publish(model);
      if (later_model.file) move_data(first, later_model);
    } catch (...) {
      remove_unread_data();
      throw;
    }
    remove_unread_data();
    saved_.bytes += data ? data->size : 0;
    return saved_;
  }

 private:
  struct Model {
    std::unique_ptr<PendingFile> file;
    int data_number = kNoData;
    Saved saved;
  };

  const fs::path& entry() {
    if (entry_.empty()) entry_ = entry_of(target_.path_);
    return entry_;
  }
  fs::path data_path(int number) { return entry().parent_path() / path_of(target_.data_name(number)); }

  Model write_model(const ModelReading& model_reading, int data_number, Turn::Slot slot) {
    const std::string name = data_number == kNoData ? "" : target_.data_name(data_number);
    const Layout contents = model_reading(name);
    auto file = std::make_unique<PendingFile>(target_.path_, model_access_, turn_.temporary_name(slot));
    fill(*file, contents, target_.in_place_, source_, runtime_);
    return {std::move(file), data_number, {contents.size, name}};
  }

  std::unique_ptr<PendingFile> write_data(int number, const Layout& contents) {
    auto file = std::make_unique<PendingFile>(data_path(number), data_access_, turn_.temporary_name(Turn::kData));
    turn_.note_data_file(number, fill(*file, contents, target_.in_place_, source_, runtime_));
    return file;
  }

  void publish(const Model& model) {
    if (model.data_number != kNoData) flush_names();
    model.file->replace_target();
    in_use_ = {model.data_number};
    saved_ = model.saved;
  }

  // Gives the data the name that `model` reads it by. The target is whole already, so a failure costs only the name.
  // This takes a copy, since onnx refuses a data file while it has two names.
  void move_data(int from, const Model& model) try {
    const int to = model.data_number;
    if (!is_disposable(to)) return;
    flush_names();
    const InputFile data(data_path(from));
    PendingFile copy(data_path(to), data_access_, turn_.temporary_name(Turn::kData));
    remove_file(data_path(to));  // which makes room
    const bool is_cloned = copy.clone(0, data.info().size, data, 0);
    if (!is_cloned) Layout::of(Span::of(Blob::of(data))).write_to(copy, runtime_);
    turn_.note_data_file(to, copy.finish(target_.in_place_));
    if (copy.create_target()) publish(model);
  } catch (const Error&) {
  } catch (const Cancelled&) {
  }

  void examine_old_target(const FileInfo& old) {
    model_access_.predecessor = whole_access(target_.path_, old);
    data_access_.sources.push_back(*model_access_.predecessor);
    const DataLocations read = data_locations(target_.path_);
    if (source_ && source_->reads(entry())) throw refusal(target_.path_, "it is a data file of the source");
    if (!read.is_binary_model) {
      // The batch itself may just have written a data file, so for such a name its listing is too old.
      const uint64_t batch = target_.path_.extension() == ".data" ? 0 : target_.batch_;
      if (const auto reader = target_.neighbours_->find_reader(entry(), entry(), batch); reader && reader->is_certain)
        throw refusal(target_.path_, text("it is a data file of ", name_of(reader->model)));
    }
    for (const std::string& location : read.names) {
      const fs::path name = path_of(location).lexically_normal();
      for (const int number : {0, number_in(name)}) {
        const auto file = name == path_of(target_.data_name(number)) ? entry_info(data_path(number)) : std::nullopt;
        if (!file || !(file->is_regular || file->is_link)) continue;
        turn_.note_data_file(number, *file);
        in_use_.insert(number);
        if (const auto behind = file_info(data_path(number)))
          data_access_.predecessor = whole_access(data_path(number), *behind);
      }
    }
  }

  // Rule 4.
  bool is_disposable(int number) {
    const fs::path path = with_one_spelling(data_path(number));
    const auto file = entry_info(path);
    if (!file || !turn_.is_noted(number, *file)) return false;
    if (source_ && !target_.in_place_ && source_->reads(path)) return false;
    const auto is_at = [&](const std::string& location) {
      return entry_of(entry().parent_path() / path_of(location)) == path;
    };
    if (std::ranges::any_of(kept_, is_at)) return false;
    return !target_.neighbours_->find_reader(path, entry(), target_.batch_);
  }

  // A file that stays does no harm, so this never fails a save.
  void remove_unread_data() try {
    for (const int number : turn_.noted_numbers()) {
      if (in_use_.contains(number) || !is_disposable(number)) continue;
      flush_names();
      remove_file(data_path(number));
    }
  } catch (const std::exception&) {
  }

  // In place there is no other copy, so each step reaches the disk before the next depends on it.
  void flush_names() {
    if (target_.in_place_) flush_folder(entry().parent_path());
  }

  Target& target_;
  Turn& turn_;
  Source* source_;
  const Runtime& runtime_;
  const std::vector<std::string>& kept_;
  fs::path entry_;
  NewAccess model_access_, data_access_;
  std::set<int> in_use_;  // the data names that the target reads now
  Saved saved_;
};

Target::Target(fs::path path, std::string data_stem, std::shared_ptr<Neighbours> neighbours, uint64_t batch,
               std::function<void()> stop_if_asked)
    : path_(std::move(path)),
      data_stem_(std::move(data_stem)),
      neighbours_(std::move(neighbours)),
      batch_(batch),
      stop_if_asked_(std::move(stop_if_asked)) {}

void Target::expect_source(const fs::path& source) {
  const auto own = entry_info(path_);
  if (!own) return;
  refuse_special_file();
  // Resolving paths takes longer than ruling it out.
  const auto other = entry_info(source);
  const bool is_same_entry = other && (other->is_link || other->is_same_file(*own));
  const bool may_be_source = source.filename() == path_.filename() || is_same_entry;
  in_place_ = may_be_source && leads_through(source, entry_of(path_));
  if (!in_place_) return;
  take_turn();
  // Optimum's exports have this name, and the tools that read them expect it.
  const std::string exported = data_stem_ + "_data";
  const auto data = entry_info(path_.parent_path() / path_of(exported));
  if (data && (data_locations(path_).names.contains(exported) || turn_->is_noted(0, *data))) usual_ending_ = "_data";
}

void Target::take_head_start(const Source& source, int64_t likely_size) {
  if (!entry_info(path_)) head_start_ = HeadStart::on(path_, {std::nullopt, source.access()}, likely_size);
}

void Target::close() {
  head_start_.reset();
  turn_.reset();
  sources_turn_.reset();
}

bool Target::is_beside(const Source& source) const {
  return entry_of(path_).parent_path() == entry_of(source.path()).parent_path();
}

void Target::refuse_special_file() const {
  const auto old = entry_info(path_);
  if (old && !old->is_regular && is_special_file(path_)) throw refusal(path_, "it is not a regular file");
}

void Target::take_turn() {
  if (!turn_) turn_.emplace(path_, stop_if_asked_);
}

// Whoever replaces the source removes its data, unless they find a reader. So they must wait until the result is one.
void Target::hold_data_of(const Source& source) {
  // All writers take two turns in one order, so none waits for another that waits for it.
  const auto order = Turn::order_of(source.path()) <=> Turn::order_of(path_);
  if (order >= 0) take_turn();
  if (order != 0) sources_turn_.emplace(source.path(), stop_if_asked_);
  if (!source.data_is_replaced()) return;
  close();
  throw Error("replaced", text("the data of ", name_of(source.path()), " was replaced while it was read"));
}

std::string Target::data_name(int number) const {
  const std::string ending = number == 0 ? std::string(usual_ending_) : text(".", number, ".data");
  size_t length = std::min(data_stem_.size(), kLongestName - ending.size());
  const auto is_within_a_character = [](char c) { return (c & 0xc0) == 0x80; };
  while (length > 0 && is_within_a_character(data_stem_[length])) --length;
  while (length > 0 && data_stem_[length - 1] == '.') --length;  // onnx refuses a location with ".." in it
  return data_stem_.substr(0, length) + ending;
}

int Target::first_free_number() const {
  int number = 0;
  while (entry_info(path_.parent_path() / path_of(data_name(number)))) ++number;
  return number;
}

// Nothing is replaced and a kill leaves no temporary file, so this needs no turn. It gives up where files need names
// from the start, or if another writer takes one of the names first.
std::optional<Saved> Target::create(const ModelReading& model_reading, const std::optional<Layout>& data,
                                    const Source* source, const Runtime& runtime) {
  const NewAccess access{std::nullopt, source ? source->access() : std::vector<Access>{}};
  const std::string name = data ? data_name(first_free_number()) : "";
  const fs::path data_path = path_.parent_path() / path_of(name);
  const Layout model = model_reading(name);
  // The head start holds room for the whole source. It was also made before any data file was opened, which may be less
  // readable than the model.
  if (data || access.sources.size() > 1) head_start_.reset();
  auto model_file =
      head_start_ ? std::exchange(head_start_, nullptr)->take_file() : PendingFile::nameless(path_, access);
  auto data_file = data ? PendingFile::nameless(data_path, access) : nullptr;
  if (!model_file || (data && !data_file)) return std::nullopt;
  if (data) fill(*data_file, *data, false, source, runtime);
  fill(*model_file, model, false, source, runtime);

  if (data && !data_file->create_target()) return std::nullopt;
  const auto take_back = [&] {
    if (data) remove_file(data_path);
  };
  try {
    if (model_file->create_target()) return Saved{model.size + (data ? data->size : 0), name};
  } catch (const Error&) {
    take_back();
    throw;
  }
  take_back();
  return std::nullopt;
}

Saved Target::save(const ModelReading& model_reading, const std::optional<Layout>& data, Source* source,
                   const Runtime& runtime, const std::vector<std::string>& kept) {
  if (path_.has_parent_path()) fs::create_directories(path_.parent_path());
  if (!kept.empty() && !in_place_) hold_data_of(*source);
  if (const auto saved = entry_info(path_) ? std::nullopt : create(model_reading, data, source, runtime)) return *saved;
  head_start_.reset();
  take_turn();
  return Replacement(*this, source, runtime, kept).run(model_reading, data);
}

}  // namespace ofn
