#include "io/data_locations.h"

#include <algorithm>

#include "io/schema.h"
#include "io/wire.h"
#include "ir/blob.h"

namespace ofn {
namespace {

constexpr size_t kLongestTextSearched = 16 << 20;
constexpr int kDeepestMessage = 1024;

enum class Message { kModel, kTraining, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor, kEntry };

// Every way from a model to the entries that say where a tensor's data is.
struct Step {
  Message outer;
  uint32_t field;
  Message inner;
};
using enum Message;
constexpr Step kSteps[] = {
    {kModel, schema::model::kGraph, kGraph},
    {kModel, schema::model::kFunction, kFunction},
    {kModel, schema::model::kTrainingInfo, kTraining},
    {kTraining, schema::training::kInitialization, kGraph},
    {kTraining, schema::training::kAlgorithm, kGraph},
    {kFunction, schema::function::kNode, kNode},
    {kFunction, schema::function::kDefault, kAttribute},
    {kGraph, schema::graph::kNode, kNode},
    {kGraph, schema::graph::kInitializer, kTensor},
    {kGraph, schema::graph::kSparseInitializer, kSparse},
    {kNode, schema::node::kAttribute, kAttribute},
    {kAttribute, schema::attribute::kTensor, kTensor},
    {kAttribute, schema::attribute::kTensors, kTensor},
    {kAttribute, schema::attribute::kGraph, kGraph},
    {kAttribute, schema::attribute::kGraphs, kGraph},
    {kAttribute, schema::attribute::kSparseTensor, kSparse},
    {kAttribute, schema::attribute::kSparseTensors, kSparse},
    {kSparse, schema::sparse::kValues, kTensor},
    {kSparse, schema::sparse::kIndices, kTensor},
    {kTensor, schema::tensor::kExternal, kEntry},
};

void search_message(std::string_view bytes, Message kind, int depth, DataLocations& found) {
  if (kind == kEntry) {
    const auto [key, value] = read_entry(bytes);
    if (key == "location") found.names.emplace(value);
    return;
  }
  if (depth > kDeepestMessage) throw Malformed{false};
  for (const Field& item : Fields(bytes)) {
    for (const Step& step : kSteps) {
      if (step.outer != kind || step.field != item.number) continue;
      search_message(item.bytes(), step.inner, depth + 1, found);
      found.is_binary_model |= kind == kModel && step.inner == kGraph;
    }
  }
}

bool looks_like_text(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 256), [](char c) { return uint8_t(c) < '\t'; });
}

// Each text format has the name as the next quoted string after "location", but for JSON's "value".
void search_text(std::string_view rest, DataLocations& found) {
  const auto take_quoted = [&] {
    rest.remove_prefix(std::min(rest.find('"'), rest.size() - 1) + 1);
    const std::string_view quoted = rest.substr(0, rest.find('"'));
    rest.remove_prefix(std::min(quoted.size() + 1, rest.size()));
    return quoted;
  };
  constexpr std::string_view kKey = "\"location\"";
  if (rest.find("graph") == rest.npos && rest.find("ir_version") == rest.npos) return;
  for (size_t at; (at = rest.find(kKey)) != rest.npos;) {
    rest.remove_prefix(at + kKey.size());
    std::string_view name = take_quoted();
    if (name == "value" && rest.starts_with(':')) name = take_quoted();
    found.may_be_more |= name.find('\\') != name.npos;  // each format has escapes of its own
    found.names.emplace(name);
  }
}

}  // namespace

DataLocations data_locations(const fs::path& file) {
  DataLocations found;
  std::shared_ptr<const Blob> contents;
  try {
    contents = Blob::of(InputFile(file));
    search_message(contents->view(), kModel, 0, found);
  } catch (const Error&) {
    found.may_be_more = name_of(file.filename()).find("onnx") != std::string::npos && file_info(file);
    return found;
  } catch (const Malformed&) {
    found.is_binary_model = false;
  }
  if (!found.is_binary_model && looks_like_text(contents->view()))
    search_text(contents->view().substr(0, kLongestTextSearched), found);
  std::erase_if(found.names, [](const std::string& name) { return name.empty() || name.find('\0') != name.npos; });
  return found;
}

bool names_a_data_file(std::string_view graph) {
  DataLocations found;
  search_message(graph, kGraph, 0, found);
  return !found.names.empty();
}

}  // namespace ofn
