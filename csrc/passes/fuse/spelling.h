// Reading the arithmetic of an idiom, in whatever order and grouping an exporter wrote it.
#pragma once

#include "rewrite/matcher.h"

namespace ofn {

// slope data + offset
struct Line {
  const Value* data;
  double slope = 1, offset = 0;
};

// The factor times all the parts, none of which is a number.
struct Product {
  double factor = 1;
  std::vector<const Value*> parts = {};
};

// Of x to the powers 0 to 3.
using Polynomial = std::array<double, 4>;

class Spelling {
 public:
  Spelling(Rewriter& gate, const Node& root) : rewriter(gate), root_(root) {}

  Rewriter& rewriter;

  // A constant of one element.
  std::optional<double> number(const Value* value);
  // To the precision of the root's type, which may have rounded two constants and their product.
  bool is_close(double found, double wanted) const;
  // Whether the numbers that were read leave the rank of `data` as it is.
  bool adds_no_axis(const Value* data) const;

  // These go back through the nodes that have no other reader.
  Line scaled(const Value* value) { return follow(value, "Div Mul"); }
  Line line(const Value* value) { return follow(value, "Add Div Mul Sub Sum"); }
  std::optional<Line> step_of(const Node& node);
  Product product_of(const Node& node);
  Product product(const Value* value);
  std::optional<Polynomial> polynomial(const Value* value, const Value* x, int depth = 0);

  // The data of a Clip, Max or Relu, with its limits.
  struct Clamp {
    const Value* data;
    double low, high;
  };
  std::optional<Clamp> clamp_of(const Node& node);

  // Whether only the idiom reads what lies between its sources and the root. Sizes and constants do not count.
  bool owns_all_after(const std::function<bool(const Value*)>& is_source);

 private:
  Line follow(const Value* value, std::string_view op_types);
  void gather(const Node& node, Product& product, int depth);
  void gather(const Value* value, Product& product, int depth);

  const Node& root_;
  size_t highest_rank_ = 0;
};

// The producer, if it is one of these operators. As the Rewriter's own, but for several.
const Node* peek_any(Rewriter& rewriter, const Value* value, std::string_view op_types);
const Node* absorb_any(Rewriter& rewriter, const Value* value, std::string_view op_types);

// The one node that reads the value, or null.
const Node* sole_reader(const Value& value);
const Value* emit_number(Rewriter& rewriter, ElemType type, double number);
const Value* emit_as(Rewriter& rewriter, const Value* value, ElemType type);
// The float16 tensor of which `value` is a copy in a wider float, or else `value`.
const Value* before_widening(Rewriter& rewriter, const Value* value);

}  // namespace ofn
