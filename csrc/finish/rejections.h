// What is left that a profile does not accept.
#pragma once

#include "rewrite/session.h"

namespace ofn {

struct Rejection {
  Objection objection;
  std::string_view kind;  // a node's operator, or "input" or "output"
  std::string label;
  std::string_view why;  // it was not lowered; may be empty
};

std::vector<Rejection> find_rejections(const Session& session, const Profile& profile);

}  // namespace ofn
