#include "io/neighbours.h"

#include "io/paths.h"

namespace ofn {
namespace {

constexpr size_t kMostFolders = 256;
// A listing serves for this many times as long as it took, so listing stays a small share of a batch of any size.
constexpr int kListingLife = 32;

// A second write so soon after the last may leave a file's time as it is.
bool is_settled(const FileInfo& file) {
  using namespace std::chrono;
  return nanoseconds(file.modified) < system_clock::now().time_since_epoch() - 20ms;
}

}  // namespace

const Neighbours::Listing& Neighbours::listing_of(const fs::path& folder, bool only_models, uint64_t batch) {
  const auto start = Clock::now();
  if (listings_.size() > kMostFolders)
    std::erase_if(listings_, [&](const auto& known) { return known.second.expires < start; });
  Listing& listing = listings_[{folder, only_models}];
  if (batch != 0 && batch == listing.batch && start < listing.expires) return listing;

  Listing old = std::exchange(listing, {});
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    const std::string name = name_of(path.filename());
    if (name.starts_with(kTemporaryPrefix) || (only_models && !is_named_as_a_model(path))) continue;
    const auto info = file_info(path);
    if (!info || !info->is_regular) continue;
    const auto known = old.files.find(name);
    const bool is_known = known != old.files.end() && known->second.info.is_same_version(*info);
    const bool may_keep = is_settled(*info);
    DataLocations locations = is_known ? std::move(known->second.locations) : data_locations(path);
    for (const std::string& location : locations.names) {
      const fs::path data = folder / path_of(location);
      for (const fs::path& step : link_chain(data.parent_path() == folder ? with_one_spelling(data) : entry_of(data)))
        listing.readers.emplace(name_of(step), path);
    }
    if (locations.may_be_more) {
      listing.unreadable.push_back(path);
    } else if (may_keep) {
      listing.files[name] = {*info, std::move(locations)};
    }
  }
  if (error && !only_models) listing.unreadable.push_back(folder);
  const auto end = Clock::now();
  listing.batch = batch;
  listing.expires = end + kListingLife * (end - start);
  return listing;
}

std::optional<Neighbours::Reader> Neighbours::find_reader(const fs::path& entry, const fs::path& except,
                                                          uint64_t batch) {
  const std::lock_guard lock(mutex_);
  const auto is_another = [&](const fs::path& model) {
    return std::ranges::count(link_chain(with_one_spelling(model)), except) == 0;
  };
  std::optional<Reader> possible;
  for (fs::path folder = entry; folder != folder.parent_path();) {
    folder = folder.parent_path();
    const bool is_above = folder != entry.parent_path();
    const Listing& listing = listing_of(folder, is_above, batch);
    for (auto [reader, end] = listing.readers.equal_range(name_of(entry)); reader != end; ++reader) {
      if (is_another(reader->second)) return Reader{reader->second, true};
    }
    const auto unreadable = std::ranges::find_if(listing.unreadable, is_another);
    if (unreadable != listing.unreadable.end()) possible = {*unreadable, false};
  }
  return possible;
}

}  // namespace ofn
