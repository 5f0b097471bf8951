// The Python module. Names and paths cross as bytes, since neither need be UTF-8.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "io/paths.h"
#include "job.h"
#include "ops/registry.h"
#include "passes/rewrites.h"

namespace py = pybind11;
using namespace py::literals;

namespace ofn {
namespace {

struct StopFlag {
  std::atomic<bool> is_set = false;
};

py::str decoded(std::string_view bytes) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(bytes.data(), Py_ssize_t(bytes.size()), "backslashreplace"));
}

py::list decoded(const std::vector<std::string>& names) {
  py::list list;
  for (const std::string& name : names) list.append(decoded(name));
  return list;
}

py::dict decoded(const OpCounts& counts) {
  py::dict dict;
  for (const auto& [op_type, count] : counts) dict[decoded(op_type)] = count;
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

// `data` is borrowed, and stands for the contents of `source`.
std::unique_ptr<Job> make_job(const std::optional<py::bytes>& data, std::shared_ptr<Source> source, Options options,
                              int threads, int64_t kernel_threshold, std::shared_ptr<StopFlag> stop) {
  Runtime runtime;
  runtime.threads = std::max(threads, 1);
  runtime.kernel_threshold = kernel_threshold;
  runtime.stop_if_asked = stopper(std::move(stop));
  runtime.find_kernel = [](const std::string& form) {
    const py::gil_scoped_acquire gil;
    return reinterpret_cast<Kernel>(
        py::module_::import("onnxfold_native.kernels").attr("address")(form).cast<uintptr_t>());
  };
  const auto run_reference = [](std::string_view model) {
    const py::gil_scoped_acquire gil;
    return py::module_::import("onnxfold_native.rare_operators")
        .attr("evaluate")(py::bytes(model))
        .cast<std::vector<std::string>>();
  };
  if (!data && !source) throw py::value_error("a job needs data or a source");
  return std::make_unique<Job>(data ? Blob::borrow(std::string_view(*data)) : source->contents(), source,
                               std::move(options), std::move(runtime), run_reference);
}

Options make_options(unsigned passes, std::optional<int64_t> max_growth, int external_data,
                     std::map<std::string, Ints> input_shapes, std::map<std::string, int64_t> dims,
                     const std::map<std::string, std::pair<Ints, decltype(InputValue::elements)>>& input_values,
                     std::vector<std::string> inputs, std::vector<std::string> outputs, bool freeze_initializers) {
  Options options{
      passes,
      max_growth,
      ExternalData(external_data),
      {std::move(input_shapes), std::move(dims), {}, std::move(inputs), std::move(outputs), freeze_initializers}};
  for (const auto& [name, value] : input_values) options.interface.input_values[name] = {value.first, value.second};
  return options;
}

py::list explanations(const Job& job) {
  py::list rows;
  std::map<std::pair<const char*, size_t>, py::object> subjects;  // many nodes may blame one long name
  for (const Explanation& row : job.explanations) {
    py::object& subject = subjects[{row.subject.data(), row.subject.size()}];
    if (!subject) subject = decoded(row.subject);
    rows.append(py::make_tuple(row.cause, subject, decoded(row.op_type), decoded(row.node)));
  }
  return rows;
}

py::list applied_rules(const Job& job) {
  py::list rows;
  for (const auto& [key, count] : job.applied) rows.append(py::make_tuple(key.first, decoded(key.second), count));
  return rows;
}

py::list rewrites() {
  py::list rows;
  for (const Rewrite& rewrite : all_rewrites()) rows.append(py::make_tuple(rewrite.name, rewrite.op_type));
  return rows;
}

py::list operators() {
  py::list rows;
  for (const OpRule& rule : all_rules()) {
    const char* route = rule.has(kRandom)                            ? "random"
                        : rule.has(kQuantizes)                       ? "quantizes"
                        : rule.has(kControlFlow)                     ? "control_flow"
                        : rule.has(kReference)                       ? "reference"
                        : rule.evaluate || rule.has(kKnownFromFacts) ? "native"
                                                                     : "shape_only";
    const bool symbolic =
        rule.symbolic || rule.has(kMovesFirst | kMovesAll) || rule.name == "Shape" || rule.name == "Size";
    rows.append(py::make_tuple(rule.domain, rule.name, route, symbolic));
  }
  return rows;
}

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
    raise("io", text(error.path1().native(), ": ", error.code().message()));
  } catch (const Malformed&) {
    raise("invalid_model", "the model is corrupt: a message inside it is not valid protobuf");
  } catch (const std::bad_alloc&) {
    raise("memory", "out of memory");
  } catch (const Cancelled&) {
    raise("cancelled", "stopped before it was finished");
  }
}

// Freeing a large graph and unmapping its files takes a while, and needs nothing of Python.
struct DeleteWithoutGil {
  template <class Large>
  void operator()(Large* object) const {
    std::optional<py::gil_scoped_release> released;
    if (PyGILState_Check()) released.emplace();
    delete object;
  }
};

using WithoutGil = py::call_guard<py::gil_scoped_release>;

void bind_sources(py::module_& module) {
  py::class_<Source, std::shared_ptr<Source>>(module, "Source")
      .def(py::init([](const std::string& path, Target* target) {
        const py::gil_scoped_release released;
        if (target) target->expect_source(path);
        return std::shared_ptr<Source>(new Source(path), [](Source* source) {
          // Without a mapping, handing the GIL to another thread costs more than it saves.
          if (source->contents()->size() + source->data_size() < Blob::kMapFrom) return delete source;
          DeleteWithoutGil()(source);
        });
      }))
      .def("contents", [](const Source& source) { return py::bytes(source.contents()->view()); })
      .def("check_unchanged", &Source::check_unchanged);
  module.def("examine", [](const std::string& path) {
    const DataLocations found = data_locations(path);
    return py::make_tuple(found.is_binary_model, std::vector<py::bytes>(found.names.begin(), found.names.end()));
  });
}

void bind_targets(py::module_& module) {
  module.def("is_special_file", [](const std::string& path) { return is_special_file(path); });
  py::class_<Neighbours, std::shared_ptr<Neighbours>>(module, "Neighbours")
      .def(py::init<>())
      .def("find_reader", [](Neighbours& neighbours, const std::string& path) -> std::optional<py::bytes> {
        const auto reader = neighbours.find_reader(entry_of(path), {}, 0);
        return reader && reader->is_certain ? std::optional(py::bytes(reader->model.native())) : std::nullopt;
      });
  py::class_<Saved>(module, "Saved").def_readonly("bytes", &Saved::bytes).def_readonly("data_file", &Saved::data_file);
  py::class_<Target>(module, "Target")
      .def(py::init([](const std::string& path, std::string data_stem, std::shared_ptr<Neighbours> neighbours,
                       uint64_t batch, std::shared_ptr<StopFlag> stop) {
        return std::make_unique<Target>(path, std::move(data_stem), std::move(neighbours), batch, stopper(stop));
      }))
      .def("end_turn", &Target::end_turn)
      .def(
          "save_bytes",
          [](Target& target, std::string_view bytes, const Source* source) {
            const auto contents = [&](const std::string&) { return Layout::of(Span::of(Blob::borrow(bytes))); };
            return target.save(contents, std::nullopt, source, {});
          },
          WithoutGil());
  py::class_<PendingFile>(module, "PendingFile")
      .def(py::init([](const std::string& path) {
        const auto old = file_info(path);
        return std::make_unique<PendingFile>(path, NewAccess{old ? std::optional(old->access) : std::nullopt, {}});
      }))
      .def("write", &PendingFile::write)
      .def("publish", [](PendingFile& file) {
        file.finish(false);
        file.replace_target();
      });
}

}  // namespace
}  // namespace ofn

PYBIND11_MODULE(_core, module) {
  using namespace ofn;
  using JobHolder = std::unique_ptr<Job, DeleteWithoutGil>;

  module.attr("CoreError") =
      py::reinterpret_steal<py::object>(PyErr_NewException("onnxfold_native._core.CoreError", nullptr, nullptr));
  py::register_local_exception_translator(translate);
  module.attr("PASSES") = py::tuple(py::cast(std::vector(std::begin(kPassNames), std::end(kPassNames))));
  module.attr("OPSETS") = py::make_tuple(kOldestOpset, kNewestOpset);
  module.def("operators", operators);
  module.def("rewrites", rewrites);
  module.def("is_lfs_pointer", is_lfs_pointer);

  py::class_<StopFlag, std::shared_ptr<StopFlag>>(module, "StopFlag").def(py::init<>()).def("set", [](StopFlag& flag) {
    flag.is_set = true;
  });

  py::class_<Blob, std::shared_ptr<Blob>>(module, "Buffer", py::buffer_protocol()).def_buffer([](Blob& blob) {
    return py::buffer_info(reinterpret_cast<const uint8_t*>(blob.data()), blob.size());
  });

  bind_sources(module);
  bind_targets(module);

  py::class_<Options>(module, "Options")
      .def(py::init(&make_options), "passes"_a, "max_growth"_a, "external_data"_a, "input_shapes"_a, "dims"_a,
           "input_values"_a, "inputs"_a, "outputs"_a, "freeze_initializers"_a);

  py::class_<Job, JobHolder>(module, "Job")
      .def(py::init([](const std::optional<py::bytes>& data, std::shared_ptr<Source> source, const Options& options,
                       int threads, int64_t kernel_threshold, std::shared_ptr<StopFlag> stop) {
             return JobHolder(make_job(data, source, options, threads, kernel_threshold, std::move(stop)).release());
           }),
           "data"_a, "source"_a, "options"_a, "threads"_a, "kernel_threshold"_a, "stop"_a, py::keep_alive<1, 2>())
      .def(
          "fold", [](Job& job, const Target* target) { job.fold(target ? target->data_name(0) : ""); }, WithoutGil())
      .def("save", &Job::save, WithoutGil())
      .def("serialize", &Job::serialize, WithoutGil())
      .def("nodes_of_type",
           [](const Job& job, std::string_view op_type) { return decoded(job.nodes_of_type(op_type)); })
      .def_readwrite("bytes_before", &Job::bytes_before)
      .def_readonly("bytes_after", &Job::bytes_after)
      .def_readonly("budget_ran_out", &Job::budget_ran_out)
      .def_property(
          "ops_before", [](const Job& job) { return decoded(job.ops_before); },
          [](Job& job, OpCounts counts) { job.ops_before = std::move(counts); })
      .def_property_readonly("ops_after", [](const Job& job) { return decoded(job.ops_after); })
      .def_property_readonly("kernel_nodes", [](const Job& job) { return decoded(job.runtime.kernel_nodes); })
      .def_property_readonly("reference_nodes", [](const Job& job) { return decoded(job.reference_nodes); })
      .def_property_readonly("applied_rules", applied_rules)
      .def_property_readonly("explanations", explanations);
}
