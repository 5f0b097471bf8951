#include "io/data_locations.h"

#include <algorithm>
#include <array>

#include "io/schema.h"
#include "io/wire.h"
#include "ir/blob.h"

namespace ofn {
namespace {

constexpr size_t kOpeningOfText = 1 << 20;
constexpr int kDeepestMessage = 1024;

enum class Message { kModel, kTraining, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor, kEntry };

// Every way from a model to the entries that say where a tensor's data is.
struct Step {
  Message outer;
  uint32_t field;
  Message inner;
};
constexpr auto kSteps = [] {
  using enum Message;
  return std::to_array<Step>({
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
  });
}();

void search_message(std::string_view bytes, Message kind, int depth, DataLocations& found) {
  if (kind == Message::kEntry) {
    const auto [key, value] = read_entry(bytes);
    if (key == "location") found.names.emplace(value);
    return;
  }
  if (depth > kDeepestMessage) throw Malformed{false};
  for (const Field& item : Fields(bytes)) {
    for (const Step& step : kSteps) {
      if (step.outer != kind || step.field != item.number) continue;
      search_message(item.bytes(), step.inner, depth + 1, found);
      found.is_binary_model |= kind == Message::kModel && step.inner == Message::kGraph;
    }
  }
}

bool looks_like_text(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 256), [](char c) { return uint8_t(c) < '\t'; });
}

bool mentions_a_model_early(std::string_view text) {
  const std::string_view opening = text.substr(0, kOpeningOfText);
  return std::ranges::any_of(std::array{"graph", "ir_version", "irVersion"},
                             [&](const char* word) { return opening.find(word) != opening.npos; });
}

// Each text format has the name as the next quoted string after "location", but for JSON's "value". Protobuf's also
// takes single quotes, and its fields in any order.
void search_text(std::string_view rest, DataLocations& found) {
  constexpr std::string_view kKey = "location", kQuotes = "\"'";
  const auto take_quoted = [&] {
    const size_t start = std::min(rest.find_first_of(kQuotes), rest.size());
    found.may_be_more |= start == rest.size() || rest.substr(0, start).find('}') != rest.npos;
    const size_t end = start < rest.size() ? std::min(rest.find(rest[start], start + 1), rest.size()) : start;
    const std::string_view quoted = start < end ? rest.substr(start + 1, end - start - 1) : "";
    rest.remove_prefix(std::min(end + 1, rest.size()));
    return quoted;
  };
  if (rest.find("external_data") == rest.npos && rest.find("externalData") == rest.npos && rest.find("=>") == rest.npos)
    return;
  for (size_t at; (at = rest.find(kKey, 1)) != rest.npos;) {
    const char quote = rest[at - 1];
    rest.remove_prefix(at + kKey.size());
    if (kQuotes.find(quote) == kQuotes.npos || !rest.starts_with(quote)) continue;
    rest.remove_prefix(1);
    std::string_view name = take_quoted();
    if (name == "value" && rest.starts_with(':')) name = take_quoted();
    found.may_be_more |= name.find('\\') != name.npos;  // each format has escapes of its own
    found.names.emplace(name);
  }
}

}  // namespace

bool is_named_as_a_model(const fs::path& file) {
  constexpr std::string_view kEndings[] = {".json", ".onnx",  ".onnxjson", ".onnxtext",  ".onnxtxt",
                                           ".pb",   ".pbtxt", ".prototxt", ".textproto", ".txtpb"};
  std::string ending = name_of(file.extension());
  for (char& letter : ending) letter |= letter >= 'A' && letter <= 'Z' ? 0x20 : 0;
  return std::ranges::count(kEndings, ending) > 0;
}

DataLocations data_locations(const fs::path& file) {
  DataLocations found;
  std::shared_ptr<const Blob> contents;
  try {
    contents = Blob::of(InputFile(file));
    search_message(contents->view(), Message::kModel, 0, found);
  } catch (const Error&) {
    const bool may_be_a_model = is_named_as_a_model(file) || name_of(file.filename()).find("onnx") != std::string::npos;
    found.may_be_more = may_be_a_model && file_info(file);
    return found;
  } catch (const Malformed&) {
    found.is_binary_model = false;
  }
  const std::string_view bytes = contents->view();
  if (!found.is_binary_model && looks_like_text(bytes) && (is_named_as_a_model(file) || mentions_a_model_early(bytes)))
    search_text(bytes, found);
  std::erase_if(found.names, [](const std::string& name) { return name.empty() || name.find('\0') != name.npos; });
  return found;
}

bool names_a_data_file(std::string_view graph) {
  DataLocations found;
  search_message(graph, Message::kGraph, 0, found);
  return !found.names.empty();
}

}  // namespace ofn
