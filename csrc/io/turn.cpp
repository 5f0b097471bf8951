#include "io/turn.h"

#include <sstream>

#include "ir/hash.h"
#include "platform/numbers.h"

namespace ofn {
namespace {

std::string note_of(int number, const FileInfo& file) {
  return text(number, " ", file.number, " ", file.size, " ", file.modified);
}

}  // namespace

// A hash, since the target's own name may leave no room. Some file systems take names in either case for one,
// so only the ASCII letters count, and in one case.
uint64_t Turn::order_of(const fs::path& target) {
  uint64_t hash = 0;
  for (const char c : name_of(target.filename())) hash = uint8_t(c) < 0x80 ? mix(hash, uint8_t(c) | 0x20u) : hash;
  return hash;
}

Turn::Turn(const fs::path& target, const std::function<void()>& while_waiting)
    : stem_(target.parent_path() / path_of(text(kTemporaryPrefix, order_of(target)))),
      lock_(fs::path(stem_) += ".lock", target, while_waiting) {
  if (!lock_.is_held()) return;
  std::istringstream notes(lock_.notes());
  for (std::string line; std::getline(notes, line);) notes_.insert(line);
  for (const Slot slot : {kData, kModel, kLaterModel}) remove_file(temporary_name(slot));
}

fs::path Turn::temporary_name(Slot slot) const {
  return lock_.is_held() ? fs::path(stem_) += path_of(text(".", int(slot), ".tmp")) : fs::path();
}

void Turn::note_data_file(int number, const FileInfo& file) {
  if (notes_.insert(note_of(number, file)).second) lock_.add_note(note_of(number, file) + "\n");
}

std::set<int> Turn::noted_numbers() const {
  std::set<int> numbers;
  for (const std::string& note : notes_) {
    const int number = parse_number<int>(note.substr(0, note.find(' '))).value_or(-1);
    if (number >= 0) numbers.insert(number);
  }
  return numbers;
}

bool Turn::is_noted(int number, const FileInfo& file) const { return notes_.contains(note_of(number, file)); }

}  // namespace ofn
