// What would have to be known for a value, or for its shape, to be constant.
#pragma once

#include <set>
#include <unordered_map>

#include "analysis/analysis.h"

namespace ofn {

// A cause, and the dimension, input or operator that is to blame, or the reason in words.
using Cause = std::pair<std::string_view, std::string_view>;
using Causes = std::set<Cause>;

class Blame {
 public:
  // Needs the facts of the last walk.
  explicit Blame(const Analysis& analysis);

  // Either all of the causes are pins that the user could give, or there is one that no pin would remove.
  Causes of_values(const std::vector<const Value*>& values) const;
  Causes of_shape(const Value& value) const;
  // Of a Shape or a Size, only the sizes that are read count.
  Causes of_sizes_read(const Value& sizes) const;

 private:
  // Shared, since most values have the causes of their inputs. Null for none.
  using Shared = std::shared_ptr<const Causes>;

  void note_input(const Value& input, bool is_main);
  void note(const Node& node);
  void note_symbols(const std::optional<Shape>& dims, const std::function<Shared()>& causes);
  Shared of_dims(const Shape& dims) const;
  Shared sizes_of(const Value& value) const;
  Shared sizes_made_by(const Node& node) const;
  Shared values_made_by(const Node& node) const;
  Shared read_part(const Value& sizes, int depth) const;

  const Analysis& analysis_;
  const std::set<const Value*> settings_;
  SideTable<Value, Shared> values_, ranks_;
  std::unordered_map<const Expr*, Shared> symbols_;
};

// Whether pins could remove them all.
bool can_be_pinned(const Causes& causes);

}  // namespace ofn
