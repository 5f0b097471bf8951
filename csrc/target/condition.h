// One test of a node in a converter's profile, such as "mode is cubic" or "input1.rank over 2".
//
// Its subject stands for any number of words and numbers, and the test holds if it holds for one of them. What is not
// known stands for none.
#pragma once

#include "analysis/analysis.h"

namespace ofn {

struct Condition {
  enum class Subject { kAttribute, kInput, kOutput, kTensor };  // the last is any input or output
  enum class Property { kState, kType, kRank, kSize, kValue, kSource, kFromTheEnd };
  enum class Test { kIs, kIsNot, kOver, kUnder };

  Subject subject = Subject::kAttribute;
  std::string attribute;
  // The inputs by which to go back to the node that is meant. One without a number stands for each.
  std::vector<std::optional<size_t>> way;
  std::optional<size_t> place;  // of the input or output; without it, each
  Property property = Property::kState;
  std::optional<int64_t> axis;  // whose size is meant; without it, each
  Test test = Test::kIs;
  std::vector<std::string> words;
  std::vector<double> numbers;

  // The node has been analysed.
  bool holds_for(const Analysis& analysis, const Node& node) const;
};

}  // namespace ofn
