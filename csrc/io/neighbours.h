// Which models read a file. A model reads data from its own folder or below, so its readers are beside it or above.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <unordered_map>

#include "io/data_locations.h"

namespace ofn {

// Remembers each model that it has read, for as long as that file stays the same. Threads may share it.
class Neighbours {
 public:
  struct Reader {
    fs::path model;
    bool is_certain;  // not so for a model that could not be read
  };

  // A model other than `except` that reads `entry`. A folder is listed anew for each question, except that the
  // questions of one batch, which has a number other than 0, share a listing for a short while.
  std::optional<Reader> find_reader(const fs::path& entry, const fs::path& except, uint64_t batch);

 private:
  using Clock = std::chrono::steady_clock;

  struct File {
    FileInfo info;
    DataLocations locations;
  };
  struct Listing {
    std::unordered_map<std::string, File> files;
    std::unordered_multimap<std::string, fs::path> readers;  // by the entry that they read
    std::vector<fs::path> unreadable;
    uint64_t batch = 0;
    Clock::time_point expires;
  };

  const Listing& listing_of(const fs::path& folder, bool only_models, uint64_t batch);

  std::mutex mutex_;
  std::map<std::pair<fs::path, bool>, Listing> listings_;
};

}  // namespace ofn
