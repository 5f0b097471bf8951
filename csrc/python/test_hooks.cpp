// What only the tests call, to reach code that no model can.
#include "io/model_reader.h"
#include "job/job.h"
#include "python/bindings.h"

namespace ofn {
namespace {

// The model with each attribute of its main graph written as a new one would be.
py::bytes with_attributes_written_anew(std::string_view bytes) {
  Runtime runtime;
  const auto model = read_model(Blob::borrow(bytes), {}, runtime);
  for (size_t id = 0; id < model->all_nodes().size(); ++id) {
    Node& node = model->all_nodes()[id];
    for (Attribute& attribute : node.attributes) attribute.source = {};
  }
  return py::bytes(lay_out(*model, {}, runtime).model.write_to_memory(runtime)->view());
}

// Folds with one rule, which claims that every node of these operators gives its first input.
py::bytes fold_with_a_lie(std::string_view bytes, std::string_view op_types) {
  const auto first_input = [](Rewriter&, const Node& node) { return node.input(0); };
  const RewriteRule lie{"lie", Pass::kSimplify, op_types, first_input};
  Task task{Blob::borrow(bytes), nullptr, {}, {}, {}};
  task.rules = std::span(&lie, 1);
  return py::bytes(Job(std::move(task)).serialize()->view());
}

}  // namespace

void bind_test_hooks(py::module_& module) {
  module.def("with_attributes_written_anew", with_attributes_written_anew);
  module.def("fold_with_a_lie", fold_with_a_lie);
}

}  // namespace ofn
