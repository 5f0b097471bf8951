#include "io/turn.h"

#include <charconv>
#include <ranges>

#include "ir/hash.h"

namespace ofn {
namespace {

// A hash, since the target's own name may leave no room. Some file systems take names in either case for one.
fs::path stem_for(const fs::path& target) {
  const std::string name = target.filename();
  uint64_t hash = 0;
  for (const char c : name) hash = mix(hash, uint8_t(c) | 0x20u);
  return target.parent_path() / text(kTemporaryPrefix, hash);
}

std::string note_of(int number, const FileInfo& file) {
  return text(number, " ", file.number, " ", file.size, " ", file.modified);
}

}  // namespace

Turn::Turn(const fs::path& target, const std::function<void()>& while_waiting)
    : stem_(stem_for(target)), lock_(stem_.native() + ".lock", target, while_waiting) {
  if (!lock_.is_held()) return;
  std::error_code absent;
  fs::remove(temporary_name(), absent);
  const std::string notes = lock_.notes();
  for (const auto line : std::views::split(notes, '\n')) notes_.emplace(line.begin(), line.end());
}

fs::path Turn::temporary_name() const { return lock_.is_held() ? stem_.native() + ".tmp" : ""; }

void Turn::note_data_file(int number, const FileInfo& file) {
  if (notes_.insert(note_of(number, file)).second) lock_.add_note(note_of(number, file) + "\n");
}

std::set<int> Turn::noted_numbers() const {
  std::set<int> numbers;
  for (const std::string& note : notes_) {
    int number = -1;
    std::from_chars(note.data(), note.data() + note.size(), number);
    if (number >= 0) numbers.insert(number);
  }
  return numbers;
}

bool Turn::is_noted(int number, const FileInfo& file) const { return notes_.contains(note_of(number, file)); }

}  // namespace ofn
