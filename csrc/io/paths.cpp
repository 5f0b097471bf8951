#include "io/paths.h"

namespace ofn {

fs::path entry_of(const fs::path& path) {
  const fs::path folder = fs::absolute(path).parent_path();
  std::error_code unresolved;
  fs::path real = real_path(folder, unresolved);
  if (unresolved) real = fs::weakly_canonical(folder, unresolved);
  return with_one_spelling((unresolved ? folder : real) / path.filename());
}

std::vector<fs::path> link_chain(fs::path entry) {
  constexpr size_t kLongest = 64;  // more than any system follows
  std::vector<fs::path> chain{std::move(entry)};
  while (chain.size() < kLongest) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(chain.back(), no_link);
    if (no_link) break;
    chain.push_back(entry_of(chain.back().parent_path() / next));
  }
  return chain;
}

}  // namespace ofn
