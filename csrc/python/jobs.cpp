// Options in, and a folded model with its figures out.
#include "job/job.h"
#include "python/bindings.h"

namespace ofn {
namespace {

Kernel find_kernel(const std::string& form, std::string& why_not) {
  const py::gil_scoped_acquire gil;
  const py::object found = py::module_::import("onnxfold_native.kernels").attr("address")(form);
  if (!py::isinstance<py::str>(found)) return reinterpret_cast<Kernel::Code>(found.cast<uintptr_t>());
  why_not = found.cast<std::string>();
  return nullptr;
}

std::vector<std::string> run_reference(std::string_view model) {
  const py::gil_scoped_acquire gil;
  return py::module_::import("onnxfold_native._callbacks.rare_operators")
      .attr("evaluate")(py::bytes(model))
      .cast<std::vector<std::string>>();
}

bool has_definition(std::string_view op_type, int64_t opset) {
  const py::gil_scoped_acquire gil;
  return py::module_::import("onnxfold_native._callbacks.definitions")
      .attr("exists")(decoded(op_type), opset)
      .cast<bool>();
}

std::string definition_of(std::string_view call, const std::vector<InputType>& types,
                          const std::vector<bool>& outputs) {
  const py::gil_scoped_acquire gil;
  return py::module_::import("onnxfold_native._callbacks.definitions")
      .attr("model_of")(py::bytes(call), types, outputs)
      .cast<std::string>();
}

using JobHolder = std::unique_ptr<Job, DeleteWithoutGil>;

JobHolder make_job(const std::optional<py::bytes>& data, std::shared_ptr<Source> source, Target* target,
                   const Options& options, int threads, int64_t kernel_threshold, std::shared_ptr<StopFlag> stop) {
  Task task{bytes_or_contents(data, source.get()), source, options, {}, run_reference, {has_definition, definition_of}};
  task.target = target;
  task.runtime.threads = std::max(threads, 1);
  task.runtime.kernel_threshold = kernel_threshold;
  task.runtime.stop_if_asked = stopper(std::move(stop));
  task.runtime.find_kernel = find_kernel;
  const py::gil_scoped_release released;
  const bool halves = options.profile.precision && width(options.profile.precision->type) == 2;
  if (target && source && threads > 1) target->take_head_start(*source, source->contents()->size() / (halves ? 2 : 1));
  return JobHolder(new Job(std::move(task)));
}

py::list explanations(const Job& job) {
  py::list rows;
  for (const Explanation& explanation : job.folded().explanations) {
    py::list causes, nodes;
    for (const auto& [cause, subject] : explanation.causes) causes.append(py::make_tuple(cause, decoded(subject)));
    for (const Node* node : explanation.nodes)
      nodes.append(py::make_tuple(decoded(node->op_type), decoded(node->label())));
    rows.append(py::make_tuple(causes, nodes));
  }
  return rows;
}

// The budget under which the results that were too large would be stored.
int64_t growth_needed(const Job& job) {
  return capped_add(job.folded().attempt->allowance(), job.session().storage.refused_bytes);
}

py::list rejections(Job& job, const Profile& profile) {
  constexpr const char* kClauses[] = {"form", "call", "operator", "new_operator", "rank"};
  py::list rows;
  for (const auto& [objection, kind, label, why] : job.rejections(profile)) {
    rows.append(py::make_tuple(kClauses[size_t(objection.clause)], decoded(objection.subject), decoded(kind),
                               decoded(label), decoded(why)));
  }
  return rows;
}

// With the tensors before and after each node, at which the model could be cut.
py::list refusals(Job& job, const Converter& converter) {
  const Session& session = job.session();
  const auto computed = [&](const std::vector<const Value*>& values) {
    py::list names;
    for (const Value* value : values) {
      if (is_read(value) && !session.analysis.facts(*value).constant) names.append(decoded(value->name));
    }
    return names;
  };
  py::list rows;
  for (const auto& [clause, kind, label, why, node, is_dynamic] : job.refusals(converter)) {
    const bool can_be_cut = node && node->graph == session.model.graph;
    rows.append(py::make_tuple(decoded(kind), decoded(label), decoded(clause->text), decoded(clause->known_from),
                               decoded(why), is_dynamic, can_be_cut ? computed(node->inputs) : py::list(),
                               can_be_cut ? computed(node->outputs) : py::list()));
  }
  return rows;
}

// `find_base` answers with a Converter, or with the message of why there is none.
std::shared_ptr<Converter> make_converter(const std::string& file, const std::string& contents,
                                          const py::function& find_base) {
  return std::make_shared<Converter>(read_profile(file, contents, [&](const std::string& name) {
    const py::object base = find_base(decoded(name));
    if (py::isinstance<py::str>(base)) throw Error("option", base.cast<std::string>());
    return base.cast<Converter>();
  }));
}

py::list kept_in_old_type(const Job& job) {
  py::list rows;
  for (const auto& [node, why] : job.session().kept_in_old_type) {
    if (node->graph) rows.append(py::make_tuple(decoded(node->op_type), decoded(node->label()), why));
  }
  return rows;
}

// The nodes that have a value of 16 bits, each with a name that `Precision::kept` takes, and with those values.
py::list halved_nodes(const Job& job) {
  const Session& session = job.session();
  py::list rows;
  for_each_node(session.model, [&](const Node& node) {
    py::list halves;
    for (const auto* side : {&node.inputs, &node.outputs}) {
      for (const Value* value : *side) {
        const ElemType type = value ? innermost(session.analysis.facts(*value).type).elem : ElemType::kUnknown;
        if (is_float(type) && width(type) == 2) halves.append(decoded(value->name));
      }
    }
    if (!session.name_before_conversion.at(node).empty())
      rows.append(py::make_tuple(decoded(session.name_before_conversion.at(node)), halves));
  });
  return rows;
}

bool has_name(const Job& job, std::string_view name) {
  bool found = false;
  for_each_node(job.session().model, [&](const Node& node) {
    const auto bears_it = [&](const Value* output) { return output && output->name == name; };
    found = found || node.name == name || std::ranges::any_of(node.outputs, bears_it);
  });
  return found;
}

py::list unread_inputs(const Job& job) {
  py::list names;
  for (const Declaration* input : job.session().model.graph->inputs) {
    if (!is_read(input->value) && !input->value->initializer) names.append(decoded(input->value->name));
  }
  return names;
}

py::list applied_rules(const Job& job) {
  py::list rows;
  for (const auto& [key, count] : job.session().applied)
    rows.append(py::make_tuple(key.first, decoded(key.second), count));
  return rows;
}

void bind_options(py::module_& module) {
  py::enum_<ExternalData>(module, "ExternalData")
      .value("keep", ExternalData::kKeep)
      .value("inline", ExternalData::kInline)
      .value("always", ExternalData::kAlways)
      .value("share", ExternalData::kShare);
  py::class_<InterfaceOptions>(module, "InterfaceOptions")
      .def_readwrite("input_shapes", &InterfaceOptions::input_shapes)
      .def_readwrite("dims", &InterfaceOptions::dims)
      .def_readwrite("input_values", &InterfaceOptions::input_values)
      .def_readwrite("inputs", &InterfaceOptions::inputs)
      .def_readwrite("outputs", &InterfaceOptions::outputs)
      .def_readwrite("freeze_initializers", &InterfaceOptions::freeze_initializers)
      .def_readwrite("dynamic_batch", &InterfaceOptions::dynamic_batch)
      .def_readwrite("rename", &InterfaceOptions::rename)
      .def_readwrite("input_types", &InterfaceOptions::input_types)
      .def_readwrite("output_types", &InterfaceOptions::output_types)
      .def_readwrite("keeps_ports", &InterfaceOptions::keeps_ports);
  py::class_<BatchChange>(module, "BatchChange")
      .def_readonly("old_size", &BatchChange::old_size)
      .def_readonly("new_size", &BatchChange::new_size)
      .def_property_readonly(
          "inputs",
          [](const BatchChange& change) { return decoded_counts({change.inputs.begin(), change.inputs.end()}); })
      .def_property_readonly("outputs", [](const BatchChange& change) {
        return decoded_counts({change.outputs.begin(), change.outputs.end()});
      });
  py::class_<Converter, std::shared_ptr<Converter>>(module, "Converter")
      .def(py::init(&make_converter))
      .def_readonly("title", &Converter::title)
      .def_readonly("fused", &Converter::fused)
      .def_property_readonly("opsets",
                             [](const Converter& converter) {
                               return converter.opsets ? std::optional(converter.opsets->limit) : std::nullopt;
                             })
      .def_property_readonly("needs_static_shapes",
                             [](const Converter& converter) { return bool(converter.static_shapes); });
  py::class_<Profile>(module, "Profile")
      .def(py::init<>())
      .def_readwrite("opset", &Profile::opset)
      .def_readwrite("ir_version", &Profile::ir_version)
      .def_readwrite("max_rank", &Profile::max_rank)
      .def_readwrite("forbidden_ops", &Profile::forbidden_ops)
      .def_readwrite("forbids_calls", &Profile::forbids_calls)
      .def("set_precision", [](Profile& profile, int type, std::map<std::string, std::string, std::less<>> kept,
                               bool rounds) { profile.precision = {ElemType(type), std::move(kept), rounds}; })
      .def("aim_at", [](Profile& profile, std::shared_ptr<Converter> converter, bool may_fuse) {
        profile.fuses_for_converter = may_fuse && !converter->fused.empty();
        profile.converter = std::move(converter);
      });
  py::class_<Options>(module, "Options")
      .def(py::init<>())
      .def("select_passes",
           [](Options& options, const std::vector<std::string>& names) {
             for (size_t pass = 0; pass < std::size(kPassNames); ++pass)
               options.passes[pass] = std::ranges::count(names, kPassNames[pass]) > 0;
           })
      .def("set_functions",
           [](Options& options, std::vector<std::string> definitions,
              std::vector<std::pair<std::string, std::string>> rules) {
             options.functions = {std::move(definitions), std::move(rules)};
           })
      .def_readwrite("profile", &Options::profile)
      .def_readwrite("mends", &Options::mends)
      .def_readwrite("multiplies_exactly", &Options::multiplies_exactly)
      .def_readwrite("max_growth", &Options::max_growth)
      .def_readwrite("external_data", &Options::external_data)
      .def_readwrite("interface", &Options::interface);
}

}  // namespace

void bind_jobs(py::module_& module) {
  using namespace py::literals;
  bind_options(module);
  py::class_<Blob, std::shared_ptr<Blob>>(module, "Buffer", py::buffer_protocol()).def_buffer([](Blob& blob) {
    return py::buffer_info(reinterpret_cast<const uint8_t*>(blob.data()), blob.size());
  });

  py::class_<Job, JobHolder>(module, "Job")
      .def(py::init(&make_job), "data"_a, "source"_a, "target"_a, "options"_a, "threads"_a, "kernel_threshold"_a,
           "stop"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def("save", &Job::save, WithoutGil())
      .def("serialize", &Job::serialize, WithoutGil())
      .def("rejections", rejections)
      .def("refusals", refusals)
      .def("has_name", has_name)
      .def_property_readonly("kept_in_old_type", kept_in_old_type)
      .def_property_readonly("batch", [](const Job& job) { return job.folded().attempt->size_changes.batch; })
      .def_property_readonly("resizes",
                             [](const Job& job) { return !job.folded().attempt->size_changes.resized.empty(); })
      .def_property_readonly("unread_inputs", unread_inputs)
      .def_property_readonly("skipped_rewrites",
                             [](const Job& job) { return decoded_list(job.session().skipped_rewrites); })
      .def_property_readonly("halved_nodes", halved_nodes)
      .def_property_readonly("inputs", [](const Job& job) { return described_inputs(job.session().model); })
      .def_property_readonly("bytes_before", [](const Job& job) { return job.folded().attempt->bytes_before(); })
      .def_property_readonly("bytes_after", [](const Job& job) { return job.folded().layout.size(); })
      .def_property_readonly("budget_ran_out", [](const Job& job) { return job.folded().budget_ran_out; })
      .def_property_readonly("ops_before", [](const Job& job) { return decoded_counts(job.folded().ops_before); })
      .def_property_readonly("ops_after", [](const Job& job) { return decoded_counts(count_ops(job.session().model)); })
      .def_property_readonly("kernel_nodes",
                             [](const Job& job) { return decoded_list(job.session().runtime.kernel_nodes); })
      .def_property_readonly("why_no_kernel", [](const Job& job) { return job.session().runtime.why_no_kernel; })
      .def_property_readonly("reference_nodes",
                             [](const Job& job) { return decoded_list(job.folded().attempt->reference_nodes()); })
      .def_property_readonly("growth_needed", growth_needed)
      .def_property_readonly("failure", [](const Job& job) { return failure_in_words(job.session().analysis); })
      .def_property_readonly("applied_rules", applied_rules)
      .def_property_readonly("explanations", explanations);
}

}  // namespace ofn
