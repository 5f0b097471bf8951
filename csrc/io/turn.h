// The right to write one target, which its writers have one after another.
#pragma once

#include <set>

#include "ir/runtime.h"
#include "platform/lock_file.h"

namespace ofn {

class Turn {
 public:
  // Waits for it. Removes the temporary files of a writer that was killed.
  Turn(const fs::path& target, const std::function<void()>& while_waiting);
  // Targets of one folder that have the same number share their turns.
  static uint64_t order_of(const fs::path& target);

  // A name for each pending file. Empty where the file system has no locks.
  enum Slot { kData, kModel, kLaterModel };
  fs::path temporary_name(Slot slot) const;

  // A kill between two renames leaves a data file that no model reads. So that the next writer can tell it from a
  // user's file of that name, each data file is noted before it can be left so.
  void note_data_file(int number, const FileInfo& file);
  std::set<int> noted_numbers() const;
  bool is_noted(int number, const FileInfo& file) const;

 private:
  fs::path stem_;
  LockFile lock_;
  std::set<std::string> notes_;
};

}  // namespace ofn
