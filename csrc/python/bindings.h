// What the parts of the Python module share. Names and paths cross as bytes, since neither need be UTF-8.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <atomic>
#include <functional>
#include <map>
#include <optional>

namespace ofn {

class Analysis;
class Blob;
class Model;
class Source;

namespace py = pybind11;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

struct StopFlag {
  std::atomic<bool> is_set = false;
};

// Makes a function that throws once the caller wants the work to stop. `flag` may be null.
std::function<void()> stopper(std::shared_ptr<StopFlag> flag);

py::str decoded(std::string_view bytes);
py::list decoded_list(const std::vector<std::string>& names);
py::dict decoded_counts(const std::map<std::string, int64_t>& counts);

// `data` is borrowed, and stands for the contents of `source`.
std::shared_ptr<const Blob> bytes_or_contents(const std::optional<py::bytes>& data, const Source* source);
// Those that must be fed, each with its name, its type and its shape.
py::list described_inputs(const Model& model);
// `certain_failure`, or None.
py::object failure_in_words(const Analysis& analysis);

// Freeing a large graph and unmapping its files takes a while, and needs nothing of Python.
struct DeleteWithoutGil {
  template <class Large>
  void operator()(Large* object) const {
    std::optional<py::gil_scoped_release> released;
    if (PyGILState_Check()) released.emplace();
    delete object;
  }
};

void bind_files(py::module_& module);
void bind_jobs(py::module_& module);
void bind_models(py::module_& module);
void bind_tables(py::module_& module);
void bind_test_hooks(py::module_& module);

}  // namespace ofn
