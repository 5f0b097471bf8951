// The model as a change of precision sees it: units that each compute in one type, and the wires between them.
#pragma once

#include "analysis/analysis.h"

namespace ofn {

// A node; or, for control flow, one value that it passes into its bodies or out of them.
struct Unit {
  const Node* node;
  std::vector<int> reads = {}, gives = {};  // the wires that have its type
  const char* why_kept = nullptr;           // in the old type
  bool is_understood = false;  // a node of a known operator, with the inputs and the result that it must have

  // Such as a MatMul or a Conv: it sums many products, and is what a narrow type is wanted for.
  bool is_layer() const;
  bool is(std::string_view op_types) const { return is_understood && lists(op_types, node->op_type); }
  void keep(const char* why) { why_kept = why_kept ? why_kept : why; }
};

// A value of the old type, or a sequence or an optional of such.
struct Wire {
  // In the place of a unit: an end that has the old type in any case, and one that takes any type.
  static constexpr int kFixed = -1, kAnyType = -2;
  struct Reader {
    const Use* use;
    int unit;
  };

  const Value* value;
  int giver = kFixed;
  TensorPtr weight = {};  // which can be stored in either type
  bool can_be_cast = true;
  std::vector<Reader> readers = {};
};

struct Wiring {
  // The model has been analysed, and has no functions. Units that cannot have the new type are kept already.
  Wiring(const Analysis& analysis, ElemType from, ElemType to);

  const ElemType from, to;
  std::vector<Unit> units;
  std::vector<Wire> wires;
};

}  // namespace ofn
