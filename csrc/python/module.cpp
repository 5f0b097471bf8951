#include <chrono>
#include <thread>

#include "io/wire.h"
#include "ir/errors.h"
#include "platform/files.h"
#include "python/bindings.h"

namespace ofn {
namespace {

void translate(std::exception_ptr thrown) {
  const auto raise = [](const char* kind, std::string_view message) {
    py::set_error(py::module_::import("onnxfold_native._core").attr("CoreError"),
                  py::make_tuple(kind, decoded(message)));
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise(error.kind, error.message);
  } catch (const fs::filesystem_error& error) {
    raise("io", text(name_of(error.path1()), ": ", error.code().message()));
  } catch (const Malformed&) {
    raise("invalid_model", "the model is corrupt: a message inside it is not valid protobuf");
  } catch (const std::bad_alloc&) {
    raise("memory", "out of memory");
  } catch (const Cancelled&) {
    raise("cancelled", "stopped before it was finished");
  }
}

}  // namespace

py::str decoded(std::string_view bytes) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(bytes.data(), Py_ssize_t(bytes.size()), "backslashreplace"));
}

py::list decoded_list(const std::vector<std::string>& names) {
  py::list list;
  for (const std::string& name : names) list.append(decoded(name));
  return list;
}

py::dict decoded_counts(const std::map<std::string, int64_t>& counts) {
  py::dict dict;
  for (const auto& [name, count] : counts) dict[decoded(name)] = count;
  return dict;
}

// A batch's workers watch a flag. The main thread has to ask Python about Ctrl-C, which it does now and then.
std::function<void()> stopper(std::shared_ptr<StopFlag> flag) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kInterval = std::chrono::milliseconds(100);
  if (flag) {
    return [flag] {
      if (flag->is_set) throw Cancelled{};
    };
  }
  return [=, caller = std::this_thread::get_id(), next = Clock::now() + kInterval]() mutable {
    if (std::this_thread::get_id() != caller || Clock::now() < next) return;
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    next = Clock::now() + kInterval;
  };
}

}  // namespace ofn

PYBIND11_MODULE(_core, module) {
  using namespace ofn;
  module.attr("CoreError") =
      py::reinterpret_steal<py::object>(PyErr_NewException("onnxfold_native._core.CoreError", nullptr, nullptr));
  py::register_local_exception_translator(translate);
  py::class_<StopFlag, std::shared_ptr<StopFlag>>(module, "StopFlag")
      .def(py::init<>())
      .def("set", [](StopFlag& flag) { flag.is_set = true; })
      .def("is_set", [](const StopFlag& flag) { return flag.is_set.load(); });

  bind_files(module);
  bind_jobs(module);
  bind_models(module);
  bind_tables(module);
  bind_test_hooks(module);
}
