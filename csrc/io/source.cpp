#include "io/source.h"

#include <algorithm>

#include "io/paths.h"

namespace ofn {
namespace {

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

// A Hugging Face cache keeps a snapshot's files as symlinks into the repository's folder `blobs`. A blob may in turn
// be a symlink into the store of the whole cache, blobs/XX/HASH, which has a marker file.
bool are_in_one_hub_repository(const fs::path& model, const fs::path& data) {
  const std::vector<fs::path> to_model = link_chain(entry_of(model)), to_data = link_chain(entry_of(data));
  const fs::path holder = to_data.back().parent_path();
  return std::ranges::any_of(to_model, [&](const fs::path& step) {
    const fs::path blobs = step.parent_path(), store = blobs.parent_path().parent_path() / "blobs";
    if (blobs.filename() != "blobs" || std::ranges::count(to_data, blobs, &fs::path::parent_path) == 0) return false;
    return holder == blobs || (holder.parent_path() == store && entry_info(store / ".huggingface-shared-blobs"));
  });
}

}  // namespace

bool is_lfs_pointer(std::string_view bytes) {
  return bytes.size() < 1024 && bytes.starts_with("version https://git-lfs");
}

Source::Source(fs::path model)
    : model_(std::move(model)), contents_(Blob::of(model_)), access_{whole_access(path(), model_.info())} {}

std::shared_ptr<const Blob> Source::open(std::string_view location) {
  const auto refuse = [&](const char* why) {
    return Error("unsafe_path", text("the data location '", location, "' is refused: ", why));
  };
  const fs::path relative = path_of(location).lexically_normal();
  if (location.empty() || location.find('\0') != location.npos) throw refuse("it is not a file name");
  if (relative.has_root_path()) throw refuse("it is an absolute path");
  if (*relative.begin() == "..") throw refuse("it leads outside the model's folder");

  const fs::path folder = entry_of(path()).parent_path();
  std::error_code missing;
  const fs::path real = real_path(folder / path_of(location), missing);
  if (missing) throw Error("missing_data", text("the data file '", location, "' is missing: ", missing.message()));
  if (!is_within(real, folder) && !are_in_one_hub_repository(path(), folder / path_of(location)))
    throw refuse("a symlink leads outside the model's folder");

  if (!by_real_path_.contains(real)) {
    const InputFile file(real);
    by_real_path_[real] = {file.info(), Blob::of(file)};
    access_.push_back(whole_access(real, file.info()));
  }
  const auto& contents = by_real_path_[real].contents;
  if (is_lfs_pointer(contents->view())) {
    throw Error("lfs_pointer", text("the data file '", location, "' is a Git LFS pointer; run `git lfs pull`"));
  }
  if (with_one_spelling(real) == with_one_spelling(folder / relative))
    plain_locations_.emplace(contents.get(), location);
  return contents;
}

Span Source::range(std::string_view location, int64_t offset, int64_t size, std::string_view tensor) {
  auto known = by_location_.find(location);
  if (known == by_location_.end()) {
    try {
      known = by_location_.emplace(location, open(location)).first;
    } catch (const Error&) {
      if (!is_replaced()) throw;
    }
    if (known == by_location_.end() || is_replaced())
      throw Error("replaced", text(name_of(path()), " was replaced while it was read"));
  }
  const auto& blob = known->second;
  if (offset > blob->size() || size > blob->size() - offset) {
    throw Error("short_data", text("the data file '", location, "' is too short: tensor '", tensor, "' needs ", size,
                                   " bytes at offset ", offset, ", and the file has ", blob->size()));
  }
  return {blob, blob->data() + offset, size};
}

std::optional<DataPlace> Source::place_of(const Span& bytes) const {
  const auto known = plain_locations_.find(bytes.blob.get());
  if (known == plain_locations_.end()) return std::nullopt;
  return DataPlace{known->second, bytes.data - bytes.blob->data()};
}

bool Source::clone_range(const PendingFile& file, int64_t offset, const Span& bytes) const try {
  const auto is_holder = [&](const auto& entry) { return entry.second.contents == bytes.blob; };
  const auto& [real, data] = *std::ranges::find_if(by_real_path_, is_holder);
  const InputFile again(real);
  return again.info().is_same_version(data.info) &&
         file.clone(offset, bytes.size, again, bytes.data - bytes.blob->data());
} catch (const Error&) {
  return false;
}

Layout Source::clone_into(const PendingFile& file, const Layout& contents) const {
  constexpr int64_t kBlock = 4096, kWorthCloning = 1 << 20;
  Layout rest = contents;
  for (auto& [offset, payload] : rest.pieces) {
    Span& bytes = payload.bytes;
    const auto place = bytes.size >= kWorthCloning && offset % kBlock == 0 ? place_of(bytes) : std::nullopt;
    if (!place || place->offset % kBlock != 0) continue;
    const int64_t whole = bytes.size - bytes.size % kBlock;
    if (!clone_range(file, offset, {bytes.blob, bytes.data, whole})) break;
    offset += whole;
    bytes = {bytes.blob, bytes.data + whole, bytes.size - whole};
    rest.has_clones = true;
  }
  return rest;
}

int64_t Source::data_size() const {
  int64_t total = 0;
  for (const auto& [real, file] : by_real_path_) total += file.info.size;
  return total;
}

bool Source::reads(const fs::path& entry) const {
  return std::ranges::any_of(by_location_, [&](const auto& known) {
    return leads_through(path().parent_path() / path_of(known.first), entry);
  });
}

void Source::check_unchanged() const {
  const auto check = [](const fs::path& path, const FileInfo& then, std::optional<FileInfo> now, const Blob& contents) {
    if (now && now->is_same_file(then) && !now->is_same_version(then))
      throw Error("io", text(name_of(path), " changed while it was read"));
    if (contents.is_damaged()) throw Error("io", text("a part of ", name_of(path), " could not be read"));
  };
  check(path(), model_.info(), model_.handle().info(), *contents_);
  // A small data file was read whole and closed, so its number may be a new file's by now.
  for (const auto& [real, file] : by_real_path_) {
    if (file.info.size >= Blob::kMapFrom) check(real, file.info, file_info(real), *file.contents);
  }
}

void Source::let_go() {
  if (kReplacesOpenFiles) return;
  model_.close();
  contents_->unmap();
  for (const auto& [real, file] : by_real_path_) file.contents->unmap();
  by_real_path_.clear();
}

bool Source::data_is_replaced() const {
  return std::ranges::any_of(by_real_path_, [](const auto& entry) {
    const auto now = file_info(entry.first);
    return !now || !now->is_same_version(entry.second.info);
  });
}

bool Source::is_replaced() const {
  const auto now = file_info(path());
  return !now || !now->is_same_file(model_.info());
}

}  // namespace ofn
