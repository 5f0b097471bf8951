// What a converter's profile says that it would refuse of a model.
#pragma once

#include "rewrite/session.h"

namespace ofn {

struct Refusal {
  const ConverterClause* clause;
  std::string_view kind;  // a node's operator, or "input", "output" or "model"
  std::string label = {};
  std::string_view why = {};  // it was not lowered; may be empty
  const Node* node = nullptr;
  bool is_dynamic = false;  // so that a pin may help
};

// The model has been analysed. `why_versions_stay` may be empty.
std::vector<Refusal> find_refusals(const Session& session, const Converter& converter,
                                   std::string_view why_versions_stay);

}  // namespace ofn
