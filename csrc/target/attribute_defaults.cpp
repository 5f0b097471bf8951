#include "target/attribute_defaults.h"

#include "ops/schemas.h"
#include "platform/numbers.h"

namespace ofn {
namespace {

std::optional<Attribute> default_in(const Schema& schema, std::string_view name) {
  for (std::string_view rest = schema.defaults; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(' ')), own_name = entry.substr(0, entry.find('='));
    rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
    if (own_name != name) continue;
    const std::string_view value = entry.substr(name.size() + 2);
    switch (entry[name.size() + 1]) {
      case 'i': return Attribute::of_int(own_name, *parse_number<int64_t>(value));
      case 'f': return Attribute::of_float(own_name, float(*parse_number<double>(value)));
      default: return Attribute::of_string(own_name, value);
    }
  }
  return std::nullopt;
}

Attribute default_activations(const Node& node) {
  Attribute activations;
  activations.name = "activations";
  activations.kind = Attribute::Kind::kStrings;
  const Attribute* direction = node.find("direction");
  for (int way = direction && direction->string == "bidirectional" ? 2 : 1; way > 0; --way) {
    if (node.op_type != "RNN") activations.strings.push_back("Sigmoid");
    activations.strings.resize(activations.strings.size() + (node.op_type == "LSTM" ? 2 : 1), "Tanh");
  }
  return activations;
}

std::optional<Attribute> default_for_rank(const Node& node, std::string_view name, size_t rank) {
  Ints axes = all_axes(rank);
  if (name == "perm") return Attribute::of_ints("perm", {axes.rbegin(), axes.rend()});
  if (name == "axes" && node.op_type.starts_with("Reduce") && rank > 0) return Attribute::of_ints("axes", axes);
  if (rank < 3 || node.op_type == "Col2Im") return std::nullopt;
  if (name == "strides") return Attribute::of_ints("strides", Ints(rank - 2, 1));
  if (name == "dilations") return Attribute::of_ints("dilations", Ints(rank - 2, 1));
  if (name == "output_padding") return Attribute::of_ints("output_padding", Ints(rank - 2, 0));
  const Attribute* auto_pad = node.find("auto_pad");
  const bool works_pads_out = (auto_pad && auto_pad->string != "NOTSET") || node.find("output_shape");
  if (name == "pads" && !works_pads_out) return Attribute::of_ints("pads", Ints(2 * (rank - 2), 0));
  return std::nullopt;
}

}  // namespace

std::optional<Attribute> default_attribute(const Analysis& analysis, const Node& node, std::string_view name) {
  const Schema* schema = node.domain.empty() && !node.callee ? find_schema(node.op_type, analysis.opset()) : nullptr;
  if (!schema || !lists(schema->attributes, name)) return std::nullopt;
  if (auto stated = default_in(*schema, name)) return stated;
  const auto is_given_by_a_caller = [](const Attribute& attribute) { return !attribute.reference.empty(); };
  if (!node.input(0) || std::ranges::any_of(node.attributes, is_given_by_a_caller)) return std::nullopt;
  if (name == "activations") return default_activations(node);
  const auto& shape = analysis.facts(*node.input(0)).type.shape;
  return shape ? default_for_rank(node, name, shape->size()) : std::nullopt;
}

bool has_default_value(const Analysis& analysis, const Node& node, const Attribute& attribute) {
  const auto usual = attribute.reference.empty() ? default_attribute(analysis, node, attribute.name) : std::nullopt;
  const auto contents = [](const Attribute& one) {
    return std::tie(one.kind, one.integer, one.real, one.string, one.ints, one.strings);
  };
  return usual && contents(*usual) == contents(attribute);
}

}  // namespace ofn
