// Looking at a model without folding it: its contents, and what a run at given sizes would do.
#include "finish/size_text.h"
#include "interface/formula.h"
#include "io/model_reader.h"
#include "job/forecast.h"
#include "python/bindings.h"

namespace ofn {
namespace {

std::string type_in_words(const DeclaredType& type) {
  const std::string inner = type.element.empty() ? "unknown" : type_in_words(type.element[0]);
  if (type.kind == TypeKind::kSequence) return text("sequence of ", inner);
  if (type.kind == TypeKind::kOptional) return text("optional ", inner);
  return type.kind == TypeKind::kOther ? "other" : std::string(info(type.elem).name);
}

// Its name, its type, and its shape: a number, a name or None for each axis.
py::tuple described(const Declaration& entry) {
  py::list shape;
  with_dims(entry.type, [&](DeclaredDim& dim) {
    shape.append(dim.is_fixed()        ? py::cast(*dim.value)
                 : dim.has_real_name() ? py::object(decoded(dim.name))
                                       : py::none());
  });
  return py::make_tuple(decoded(entry.value->name), type_in_words(entry.type),
                        entry.type.shape ? py::object(py::tuple(shape)) : py::none());
}

py::dict weights_by_type(const Model& model) {
  std::map<std::string_view, std::pair<int64_t, int64_t>> weights;
  const auto count = [&](const TensorPtr& tensor) {
    auto& [tensors, bytes] = weights[info(tensor->type()).name];
    const bool is_plain = tensor->type() != ElemType::kString && !tensor->is_sparse();
    ++tensors;
    bytes = capped_add(bytes, is_plain ? raw_size(tensor->type(), tensor->count()) : stored_size(*tensor));
  };
  for_each_graph(model, [&](const Graph& graph) {
    for (const Value* value : graph.initializers) count(value->initializer);
    for (const Node* node : graph.nodes) {
      for (const Attribute& attribute : node->attributes) {
        if (node->op_type == "Constant") std::ranges::for_each(attribute.tensors, count);
      }
    }
  });
  return py::cast(weights);
}

// No data file is opened, so they need not be there.
py::dict describe(const std::optional<py::bytes>& data, const Source* source) {
  OpCounts external;
  const auto note = [&](std::string_view location, int64_t, int64_t size, std::string_view) {
    int64_t& bytes = external[std::string(location)];
    bytes = capped_add(bytes, size);
    return Span{nullptr, nullptr, size};
  };
  Runtime runtime;
  const auto model = read_model(bytes_or_contents(data, source), note, runtime);
  py::list defaults, outputs;
  for (const Declaration* input : model->graph->inputs) {
    if (input->value->initializer && model->ir_version >= 4) defaults.append(described(*input));
  }
  for (const Declaration* output : model->graph->outputs) outputs.append(described(*output));
  using namespace py::literals;
  return py::dict("ir_version"_a = model->ir_version,
                  "opsets"_a = decoded_counts({model->opsets.begin(), model->opsets.end()}),
                  "inputs"_a = described_inputs(*model), "defaults"_a = defaults, "outputs"_a = outputs,
                  "ops"_a = decoded_counts(count_ops(*model)), "functions"_a = model->functions.size(),
                  "weights"_a = weights_by_type(*model), "external_files"_a = decoded_counts(external));
}

py::tuple inferred(const Value& value, const Type& type, const NamedSizes& names) {
  py::list shape;
  for (const Dim size : type.shape.value_or(Shape{})) {
    const auto words = size.is_constant() ? std::nullopt : as_python(size, names);
    shape.append(size.is_constant() ? py::cast(size.value()) : words ? py::object(decoded(*words)) : py::none());
  }
  return py::make_tuple(decoded(value.name), type_in_words(declare(without_shapes(type))),
                        type.shape ? py::object(py::tuple(shape)) : py::none());
}

// Those of the main graph come first, and then those of its subgraphs.
py::list infer_tensors(const std::optional<py::bytes>& data, std::shared_ptr<Source> source, bool loads_data,
                       const Options& options) {
  Task task{bytes_or_contents(data, source.get()), loads_data ? source : nullptr, options, {}, {}};
  std::unique_ptr<Attempt> attempt;
  {
    const py::gil_scoped_release released;
    attempt = analyse_with_shapes(task, {}, Analysis::Trust::kAllNames);
  }
  const Analysis& analysis = attempt->session().analysis;
  NamedSizes names;
  for (const Declaration* input : analysis.model.graph->inputs)
    with_dims(input->type, [&](DeclaredDim& dim) { names[dim.name] = 1 << 10; });
  py::list rows;
  for_each_graph(*analysis.model.graph, [&](const Graph& graph) {
    for_each_value(graph,
                   [&](const Value& value) { rows.append(inferred(value, analysis.current(value).type, names)); });
  });
  return rows;
}

// The numbers that the graph compares an input with, which probably choose between its branches.
Ints compared_with(const Analysis& analysis, const Value& input) {
  Ints numbers;
  input.all_uses([&](const Use& use) {
    const Value* other = use.node && use.node->is("Equal") ? use.node->input(1 - use.input()) : nullptr;
    const TensorPtr tensor = other ? analysis.facts(*other).constant : nullptr;
    if (tensor && tensor->count() == 1 && is_integer(tensor->type())) numbers.push_back(tensor->values<int64_t>()[0]);
    return true;
  });
  return numbers;
}

// A cache is only ever added to at its end.
bool is_cache(const Value& input) {
  return input.all_uses([](const Use& use) {
    const Node* node = use.node;
    const bool is_extended = node && node->is("Concat") && use.input() == 0 && node->inputs.size() > 1;
    return is_extended || (node && (node->is("Shape") || (node->is("Attention") && use.input() > 3)));
  });
}

class Forecast {
 public:
  Forecast(Task task, const std::map<std::string, Ints>& shapes)
      : task_(std::move(task)), attempt_(analyse_with_shapes(task_, shapes)) {}

  const Analysis& analysis() const { return attempt_->session().analysis; }

  // Each as it is described, with the bounds that the graph demands of its sizes.
  py::list inputs() const {
    py::list rows;
    for (const Declaration* input : analysis().model.graph->inputs) {
      const Value& value = *input->value;
      if (value.initializer) continue;
      std::vector<std::pair<int64_t, int64_t>> ranges;
      for (const Dim dim : analysis().current(value).type.shape.value_or(Shape{}))
        ranges.emplace_back(bounds(dim).low, bounds(dim).high);
      rows.append(py::make_tuple(described(*input), ranges, is_cache(value), compared_with(analysis(), value)));
    }
    return rows;
  }

  // The tensors that the main graph computes, in order, with their bytes.
  py::list tensors() const {
    py::list rows;
    for (const Node* node : analysis().model.graph->nodes) {
      for (const Value* output : node->outputs) {
        const Type& type = output ? analysis().facts(*output).type : Type{};
        if (is_read(output) && type.kind == TypeKind::kTensor && is_arithmetic(type.elem) && !node->is("Constant"))
          rows.append(py::make_tuple(decoded(output->name), known_bytes(type)));
      }
    }
    return rows;
  }

  int64_t empty_tensors() const {
    return std::ranges::count_if(analysis().model.graph->nodes, [&](const Node* node) {
      return node->output() && is_surely_empty(analysis().facts(*node->output()).type);
    });
  }

 private:
  Task task_;
  std::unique_ptr<Attempt> attempt_;
};

std::unique_ptr<Forecast> make_forecast(const std::optional<py::bytes>& data, std::shared_ptr<Source> source,
                                        const Options& options, const std::map<std::string, Ints>& shapes) {
  Task task{bytes_or_contents(data, source.get()), source, options, {}, {}};
  const py::gil_scoped_release released;
  return std::make_unique<Forecast>(std::move(task), shapes);
}

}  // namespace

py::list described_inputs(const Model& model) {
  py::list inputs;
  for (const Declaration* input : model.graph->inputs) {
    if (!input->value->initializer) inputs.append(described(*input));
  }
  return inputs;
}

std::shared_ptr<const Blob> bytes_or_contents(const std::optional<py::bytes>& data, const Source* source) {
  if (!data && !source) throw py::value_error("a model needs data or a source");
  return data ? Blob::borrow(std::string_view(*data)) : source->contents();
}

py::object failure_in_words(const Analysis& analysis) {
  const auto failure = certain_failure(analysis);
  return failure ? py::object(decoded(*failure)) : py::none();
}

void bind_models(py::module_& module) {
  module.def("describe", describe);
  module.def("infer_tensors", infer_tensors);
  module.def("size_by_formula", size_by_formula);
  py::class_<Forecast>(module, "Forecast")
      .def(py::init(&make_forecast), py::keep_alive<1, 2>())
      .def_property_readonly("failure", [](const Forecast& forecast) { return failure_in_words(forecast.analysis()); })
      .def_property_readonly("peak_bytes", [](const Forecast& forecast) { return peak_bytes(forecast.analysis()); })
      .def_property_readonly("model_bytes",
                             [](const Forecast& forecast) { return forecast.analysis().model.stored_bytes; })
      .def_property_readonly(
          "has_loops", [](const Forecast& forecast) { return count_ops(forecast.analysis().model).contains("Loop"); })
      .def_property_readonly("inputs", &Forecast::inputs)
      .def_property_readonly("empty_tensors", &Forecast::empty_tensors)
      .def_property_readonly("tensors", &Forecast::tensors);
}

}  // namespace ofn
