// fold_files FOLDER MODEL...: folds with the default options, for a system on which we have no Python.
#include <iostream>

#include "job/job.h"

int main(int count, char** arguments) try {
  using namespace ofn;
  for (int index = 2; index < count; ++index) {
    const fs::path path = path_of(arguments[index]);
    const auto source = std::make_shared<Source>(path);
    Target target(path_of(arguments[1]) / path.filename(), name_of(path.filename()), std::make_shared<Neighbours>(), 0,
                  [] {});
    Task task{source->contents(), source, {}, {}, {}, {}, &target};
    task.runtime.threads = 2;
    Job(std::move(task)).save(target);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
