// Sources, targets and what is known of the files around them.
#include "io/paths.h"
#include "io/target.h"
#include "python/bindings.h"

namespace ofn {
namespace {

NewAccess access_to_succeed(const fs::path& path) {
  const auto old = file_info(path);
  return {old ? std::optional(whole_access(path, *old)) : std::nullopt, {}};
}

// It takes a turn, so that the next writer removes what a kill leaves.
struct ReportFile {
  explicit ReportFile(const fs::path& path)
      : turn(path, stopper(nullptr)), file(path, access_to_succeed(path), turn.temporary_name(Turn::kModel)) {}

  Turn turn;
  PendingFile file;
};

void bind_sources(py::module_& module) {
  py::class_<Source, std::shared_ptr<Source>>(module, "Source")
      .def(py::init([](const std::string& path, Target* target) {
        const py::gil_scoped_release released;
        if (target) target->expect_source(path_of(path));
        return std::shared_ptr<Source>(new Source(path_of(path)), [](Source* source) {
          // Without a mapping, handing the GIL to another thread costs more than it saves.
          if (source->contents()->size() + source->data_size() < Blob::kMapFrom) return delete source;
          DeleteWithoutGil()(source);
        });
      }))
      .def("contents", [](const Source& source) { return py::bytes(source.contents()->view()); })
      .def("check_unchanged", &Source::check_unchanged)
      .def("let_go", &Source::let_go);
  module.def("examine", [](const std::string& path) {
    const DataLocations found = data_locations(path_of(path));
    return py::make_tuple(found.is_binary_model, std::vector<py::bytes>(found.names.begin(), found.names.end()));
  });
}

void bind_targets(py::module_& module) {
  module.def("is_special_file", [](const std::string& path) { return is_special_file(path_of(path)); });
  py::class_<Neighbours, std::shared_ptr<Neighbours>>(module, "Neighbours")
      .def(py::init<>())
      .def("find_reader", [](Neighbours& neighbours, const std::string& path) -> std::optional<py::bytes> {
        const auto reader = neighbours.find_reader(entry_of(path_of(path)), {}, 0);
        return reader && reader->is_certain ? std::optional(py::bytes(name_of(reader->model))) : std::nullopt;
      });
  py::class_<Saved>(module, "Saved")
      .def_readonly("bytes", &Saved::bytes)
      .def_property_readonly("data_file", [](const Saved& saved) { return decoded(saved.data_file); })
      .def_property_readonly("kept_files", [](const Saved& saved) { return decoded_list(saved.kept_files); });
  py::class_<Target>(module, "Target")
      .def(py::init([](const std::string& path, std::string data_stem, std::shared_ptr<Neighbours> neighbours,
                       uint64_t batch, std::shared_ptr<StopFlag> stop) {
        return std::make_unique<Target>(path_of(path), std::move(data_stem), std::move(neighbours), batch,
                                        stopper(stop));
      }))
      .def("close", &Target::close)
      .def(
          "save_bytes",
          [](Target& target, std::string_view bytes, Source* source) {
            const auto contents = [&](const std::string&) { return Layout::of(Span::of(Blob::borrow(bytes))); };
            return target.save(contents, std::nullopt, source, {});
          },
          WithoutGil());
  py::class_<ReportFile>(module, "PendingFile")
      .def(py::init([](const std::string& name) {
        const py::gil_scoped_release released;
        return std::make_unique<ReportFile>(path_of(name));
      }))
      .def("write",
           [](const ReportFile& report, int64_t offset, std::string_view bytes) { report.file.write(offset, bytes); })
      .def("publish", [](ReportFile& report) {
        report.file.finish(false);
        report.file.replace_target();
      });
}

}  // namespace

void bind_files(py::module_& module) {
  module.def("is_lfs_pointer", is_lfs_pointer);
  bind_sources(module);
  bind_targets(module);
}

}  // namespace ofn
