// From the text of a converter's profile to its clauses. A mistake gets a message with its line.
#include "ops/schemas.h"
#include "platform/numbers.h"
#include "target/converter.h"
#include "target/ir_versions.h"

namespace ofn {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr size_t kLongestWay = 3;

struct Word {
  std::string_view text;
  int line;
};

// A statement starts at the left edge, and goes on over the indented lines below. Commas count as spaces.
std::vector<std::vector<Word>> split_into_statements(std::string_view contents) {
  constexpr std::string_view kSpaces = " \t\r,";
  std::vector<std::vector<Word>> statements;
  for (int number = 1; !contents.empty(); ++number) {
    std::string_view line = contents.substr(0, contents.find('\n'));
    contents.remove_prefix(std::min(contents.size(), line.size() + 1));
    line = line.substr(0, line.find('#'));
    for (size_t start = line.find_first_not_of(kSpaces); start != line.npos;) {
      const size_t end = line.find_first_of(kSpaces, start);
      if (start == 0 || statements.empty()) statements.emplace_back();
      statements.back().push_back({line.substr(start, end - start), number});
      start = line.find_first_not_of(kSpaces, end);
    }
  }
  return statements;
}

bool is_standard_operator(std::string_view name) { return find_schema(name, first_opset_with(name, kOldestOpset)); }

bool has_attribute_at_some_opset(std::string_view op_type, std::string_view attribute) {
  for (int64_t opset = kNewestOpset; opset >= kOldestOpset; --opset) {
    const Schema* schema = find_schema(op_type, opset);
    if (schema && lists(schema->attributes, attribute)) return true;
  }
  return false;
}

bool is_name_of_a_type(std::string_view name) {
  for (int type = 1; is_known(ElemType(type)); ++type) {
    if (info(ElemType(type)).name == name) return true;
  }
  return false;
}

class ProfileReader {
 public:
  ProfileReader(std::string_view file, const std::function<Converter(const std::string&)>& read_base)
      : file_(file), read_base_(read_base) {}

  Converter read(std::string_view contents) {
    const auto statements = split_into_statements(contents);
    if (statements.empty()) fail("it is empty");
    for (const std::vector<Word>& statement : statements) {
      words_ = statement;
      next_ = 0;
      &statement == &statements[0] ? read_version() : read_statement(&statement == &statements[1]);
      if (!is_at_end()) fail(text("'", take(""), "' is one word too many"));
    }
    return std::move(converter_);
  }

 private:
  using Kind = ConverterClause::Kind;
  using Names = std::vector<std::string_view>;

  [[noreturn]] void fail(std::string_view why) const {
    throw Error("option", text(file_, ":", next_ > 0 ? words_[next_ - 1].line : 1, ": ", why));
  }

  bool is_at_end() const { return next_ == words_.size(); }
  bool is_at(std::string_view word) const { return !is_at_end() && words_[next_].text == word; }
  bool skip(std::string_view word) { return is_at(word) && ++next_; }
  std::string_view take(std::string_view what) {
    if (is_at_end()) fail(text(what, " is missing"));
    return words_[next_++].text;
  }
  int64_t take_number(std::string_view what, int64_t least, int64_t most = 1 << 20) {
    const std::string_view word = take(what);
    const auto number = parse_number<int64_t>(word);
    if (!number || *number < least || *number > most) fail(text(what, " cannot be '", word, "'"));
    return *number;
  }
  // As it was written, with its spaces and commas.
  std::string take_rest(std::string_view what) {
    const std::string_view first = take(what), last = words_.back().text;
    next_ = words_.size();
    return {first.data(), last.data() + last.size()};
  }

  std::string in_words(size_t first) const {
    std::string joined;
    for (const Word& word : words_.subspan(first)) joined += text(joined.empty() ? "" : " ", word.text);
    return joined;
  }
  std::shared_ptr<ConverterClause> new_clause(std::string words) const {
    return std::make_shared<ConverterClause>(ConverterClause{std::move(words), known_from_});
  }

  void read_version() {
    if (take("") != "profile") fail(text("a profile starts with 'profile ", kFormatVersion, "'"));
    if (const int64_t version = take_number("the format's version", 1); version > kFormatVersion)
      fail(text("its format has version ", version, ", and this release reads up to ", kFormatVersion));
  }

  void read_statement(bool is_first) {
    const std::string_view keyword = take("");
    if (keyword == "extends") return is_first ? read_extends() : fail("'extends' must directly follow 'profile'");
    if (keyword == "takes") return read_takes();
    if (keyword == "refuses" || keyword == "avoids") return read_refusal(keyword);
    if (keyword == "needs" || keyword == "omits") return read_spelling(keyword);
    if (keyword == "fuses") return read_fuses();
    if (keyword == "converter") {
      converter_.title = take_rest("the converter's name");
    } else if (keyword == "source") {
      known_from_ = take_rest("the source");
    } else if (keyword == "opsets") {
      converter_.opsets = {take_opsets(), new_clause(in_words(0))};
      converter_.preferred_opsets.reset();
    } else if (keyword == "preferred_opsets") {
      converter_.preferred_opsets = take_opsets();
    } else if (keyword == "ir_version") {
      converter_.ir_version = {take_number("the IR version", kOldestTargetIr), new_clause(in_words(0))};
    } else if (keyword == "max_rank") {
      converter_.max_rank = rank_limit(new_clause(in_words(0)), take_number("the rank", 1));
    } else if (keyword == "shapes") {
      const std::string_view kind = take("'static' or 'dynamic'");
      if (kind != "static" && kind != "dynamic") fail(text("shapes are 'static' or 'dynamic', not '", kind, "'"));
      converter_.static_shapes = kind == "static" ? new_clause(in_words(0)) : nullptr;
    } else {
      fail(text("'", keyword,
                "' is none of extends, converter, source, opsets, preferred_opsets, ir_version, max_rank, ",
                "shapes, takes, refuses, avoids, needs, omits and fuses"));
    }
  }

  void read_extends() {
    const std::string base = take_rest("the profile to extend");
    try {
      converter_ = read_base_(base);
    } catch (const Error& error) {
      fail(error.message);
    }
    converter_.title.clear();
  }

  std::pair<int64_t, int64_t> take_opsets() {
    const int64_t oldest = take_number("the lowest opset", 1, kNewestOpset);
    if (!skip("to")) fail("opsets are written as 'opsets 11 to 17'");
    return {oldest, take_number("the highest opset", std::max(oldest, kOldestTargetOpset))};
  }

  Names take_operators() {
    Names names;
    do {
      std::string_view name = take("an operator");
      const bool is_special = name == Converter::kCalls || name == Converter::kStandard;
      if (!is_special && name.find('.') == name.npos && !is_standard_operator(name))
        fail(text("ONNX has no operator '", name, "'; write any other with its domain, as in ai.onnx.", name));
      if (name.starts_with("ai.onnx.") && name.rfind('.') == 7) name.remove_prefix(8);
      names.push_back(name);
    } while (!is_at_end() && !is_at("if"));
    return names;
  }

  Converter::Operator& entry(std::string_view name) { return converter_.operators[std::string(name)]; }

  // It also lifts what the lines above have said against the operator.
  void read_takes() {
    if (!converter_.list_of_operators) converter_.list_of_operators = new_clause("it is not among its operators");
    for (const std::string_view name : take_operators()) entry(name) = {true, {}};
    if (is_at("if")) fail("'takes' has no conditions; say with 'refuses' which forms it does not take");
  }

  void read_fuses() {
    for (const std::string_view name : take_operators()) converter_.fused.emplace_back(name);
  }

  static std::shared_ptr<ConverterClause> rank_limit(std::shared_ptr<ConverterClause> clause, int64_t most_axes) {
    Condition too_many;
    too_many.subject = Condition::Subject::kTensor;
    too_many.property = Condition::Property::kRank;
    too_many.test = Condition::Test::kOver;
    too_many.numbers = {double(most_axes)};
    clause->kind = Kind::kLimitsRank;
    clause->most_axes = most_axes;
    clause->conditions.push_back(std::move(too_many));
    return clause;
  }

  void read_refusal(std::string_view keyword) {
    const Names names = take_operators();
    const std::string conditions_in_words = is_at_end() ? "" : " " + in_words(next_);
    const std::vector<Condition> conditions = take_conditions(names);
    for (const std::string_view name : names) {
      const auto clause = new_clause(text(keyword, " ", name, conditions_in_words));
      clause->is_sure = keyword == "refuses";
      if (conditions.empty()) {
        entry(name) = {false, {clause}};
        continue;
      }
      for (const Condition& one : conditions) {
        const bool limits_rank = one.subject == Condition::Subject::kTensor && one.test == Condition::Test::kOver &&
                                 one.property == Condition::Property::kRank && one.numbers[0] >= 1;
        limits_rank ? void(rank_limit(clause, int64_t(one.numbers[0]))) : clause->conditions.push_back(one);
      }
      add(name, clause);
    }
  }

  void read_spelling(std::string_view keyword) {
    std::vector<std::string> attributes;
    while (!skip("on") || attributes.empty()) attributes.emplace_back(take("'ATTRIBUTE on OPERATOR'"));
    const Names names = take_operators();
    for (const std::string& attribute : attributes) check_attribute(names, attribute);
    const auto clause = new_clause(in_words(0));
    clause->kind = keyword == "needs" ? Kind::kNeeds : Kind::kOmits;
    clause->attributes = std::move(attributes);
    clause->conditions = take_conditions(names);
    for (const std::string_view name : names) add(name, clause);
  }

  void add(std::string_view name, Converter::ClausePtr clause) {
    if (name == Converter::kCalls || name.ends_with(".*")) fail(text("'", name, "' is taken or refused as a whole"));
    (name == Converter::kStandard ? converter_.clauses_for_all : entry(name).clauses).push_back(std::move(clause));
  }

  void check_attribute(const Names& operators, std::string_view attribute) const {
    for (const std::string_view name : operators) {
      if (is_standard_operator(name) && !has_attribute_at_some_opset(name, attribute))
        fail(text(name, " has no attribute '", attribute, "'"));
    }
  }

  std::vector<Condition> take_conditions(const Names& operators) {
    std::vector<Condition> conditions;
    for (bool has_more = skip("if"); has_more; has_more = skip("and")) {
      Condition& condition = conditions.emplace_back(take_subject());
      if (condition.subject == Condition::Subject::kAttribute) check_attribute(operators, condition.attribute);
      take_test(condition);
    }
    return conditions;
  }

  Condition take_subject() {
    using enum Condition::Subject;
    using enum Condition::Property;
    Condition condition;
    std::string_view word = take("a condition");
    for (size_t dot; (dot = word.find(".input")) != word.npos; word.remove_prefix(dot + 1)) {
      if (!word.starts_with("input") || word.find('.') != dot) fail("only an input leads to another");
      if (condition.way.size() == kLongestWay)
        fail(text("a condition goes back through at most ", kLongestWay, " nodes"));
      condition.way.push_back(parse_number<size_t>(word.substr(5, dot - 5)));
    }
    const std::string_view head = word.substr(0, word.find('.'));
    std::string_view property = word.substr(std::min(word.size(), head.size() + 1));
    const std::string_view stem = head.substr(0, head.find_last_not_of("0123456789") + 1);
    if (stem == "input" || stem == "output") {
      condition.subject = stem == "input" ? kInput : kOutput;
      condition.place = parse_number<size_t>(head.substr(stem.size()));
    } else if (word == "rank" || word == "type" || word == "size") {
      condition.subject = kTensor;
      property = word;
    } else {
      condition.attribute = head;
      if (!property.empty() && property != "from_end") fail(text("an attribute has no '", property, "'"));
      condition.property = property.empty() ? kState : kFromTheEnd;
      return condition;
    }
    if (property.starts_with("size") && (condition.axis = parse_number<int64_t>(property.substr(4)))) property = "size";
    constexpr std::string_view kProperties[] = {"", "type", "rank", "size", "value", "source"};
    const auto found = std::ranges::find(kProperties, property);
    if (found == std::end(kProperties)) fail(text("'", property, "' is none of type, rank, size, value and source"));
    condition.property = Condition::Property(found - kProperties);
    return condition;
  }

  void take_test(Condition& condition) {
    using enum Condition::Test;
    const std::string_view test = take("'is', 'is not', 'over' or 'under'");
    if (test != "is" && test != "over" && test != "under") fail(text("'", test, "' is none of is, over and under"));
    condition.test = test == "over" ? kOver : test == "under" ? kUnder : skip("not") ? kIsNot : kIs;
    do {
      const std::string_view word = take("a value");
      if (const auto number = parse_number<double>(word); number && std::abs(*number) <= 0x1p63) {
        condition.numbers.push_back(*number);
      } else {
        if (test != "is") fail(text("'", test, "' needs a number, not '", word, "'"));
        condition.words.emplace_back(word);
      }
      if (!can_be(condition, word)) fail(text("that can never be '", word, "'"));
    } while (test == "is" && !is_at_end() && !is_at("and"));
  }

  // A misspelt word would make a clause that never applies.
  static bool can_be(const Condition& condition, std::string_view word) {
    using enum Condition::Property;
    switch (condition.property) {
      case kState:
        if (condition.subject == Condition::Subject::kAttribute) return word != "or";
        return lists(condition.subject == Condition::Subject::kInput ? "absent computed constant" : "absent written",
                     word);
      case kType: return is_name_of_a_type(word);
      case kSource: return word == "constant" || word == "input" || is_standard_operator(word);
      default: return parse_number<double>(word) || (condition.property == kSize && word == "dynamic");
    }
  }

  std::string_view file_;
  const std::function<Converter(const std::string&)>& read_base_;
  Converter converter_;
  std::string known_from_;
  std::span<const Word> words_;
  size_t next_ = 0;
};

}  // namespace

Converter read_profile(std::string_view file, std::string_view contents,
                       const std::function<Converter(const std::string&)>& read_base) {
  Converter converter = ProfileReader(file, read_base).read(contents);
  if (converter.title.empty()) converter.title = file;
  return converter;
}

}  // namespace ofn
