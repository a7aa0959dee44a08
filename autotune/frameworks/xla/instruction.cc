#include "autotune/frameworks/xla/instruction.h"

#include <re2/re2.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune::xla {
namespace {

// Takes pieces off the front of a text. Spaces and comments may stand between them.
class Cursor {
 public:
  explicit Cursor(absl::string_view text) : text_(text) {}

  absl::string_view Rest() {
    for (;;) {
      text_ = absl::StripLeadingAsciiWhitespace(text_);
      const char* end = absl::StartsWith(text_, "/*") ? "*/" : "\n";
      if (!absl::StartsWith(text_, "/*") && !absl::StartsWith(text_, "//")) return text_;
      text_.remove_prefix(std::min(text_.find(end, 2), text_.size()));
      absl::ConsumePrefix(&text_, end);
    }
  }

  bool Sees(absl::string_view prefix) { return absl::StartsWith(Rest(), prefix); }
  bool Take(absl::string_view prefix) {
    return Sees(prefix) && absl::ConsumePrefix(&text_, prefix);
  }

  absl::string_view Word() {
    Take("%");
    return TakeWhile([](char c) {
      return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-' || c == '#';
    });
  }

  // A quoted string, or brackets with all that they hold.
  absl::StatusOr<absl::string_view> Group() {
    Rest();
    int depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < text_.size(); ++i) {
      const char c = text_[i];
      if (quoted && c == '\\') {
        ++i;
      } else if (c == '"') {
        quoted = !quoted;
      } else if (!quoted) {
        depth +=
            (c == '(' || c == '[' || c == '{' ? 1 : 0) - (c == ')' || c == ']' || c == '}' ? 1 : 0);
      }
      if (depth > kMaxNesting)
        return Invalid("brackets nest deeper than the limit of ", kMaxNesting);
      if (depth <= 0 && !quoted) return Cut(i + 1);
    }
    return Invalid("a bracket or quote is left open in ", Quoted(text_));
  }

  // Returns "", and consumes nothing, if no shape comes next.
  absl::StatusOr<absl::string_view> ShapeText() {
    if (Sees("(")) return Group();
    const absl::string_view start = Rest();
    if (Word().empty() || !absl::StartsWith(text_, "[")) {
      text_ = start;
      return absl::string_view();
    }
    RETURN_IF_ERROR(Group().status());
    if (absl::StartsWith(text_, "{")) RETURN_IF_ERROR(Group().status());
    return start.substr(0, start.size() - text_.size());
  }

  absl::StatusOr<absl::string_view> Value() {
    if (Sees("{") || Sees("\"") || Sees("(")) return Group();
    return TakeWhile([](char c) { return c != ',' && c != '}' && !absl::ascii_isspace(c); });
  }

 private:
  absl::string_view Cut(size_t length) {
    const absl::string_view piece = text_.substr(0, length);
    text_.remove_prefix(piece.size());
    return piece;
  }
  absl::string_view TakeWhile(bool (*wanted)(char)) {
    return Cut(std::find_if_not(Rest().begin(), text_.end(), wanted) - text_.begin());
  }

  absl::string_view text_;
};

absl::string_view Inside(absl::string_view group) { return group.substr(1, group.size() - 2); }

absl::StatusOr<std::vector<int64_t>> ParseList(absl::string_view text) {
  std::vector<int64_t> values;
  for (const absl::string_view part : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    if (values.size() == kMaxRank)
      return Invalid("a shape has more than the limit of ", kMaxRank, " dimensions");
    if (!absl::SimpleAtoi(part, &values.emplace_back()))
      return Invalid(Quoted(part), " is no fixed size");
  }
  return values;
}

absl::Status ParseOperands(absl::string_view list, Instruction& instruction) {
  for (Cursor cursor(list); !cursor.Rest().empty();) {
    Instruction::Operand& operand = instruction.operands.emplace_back();
    ASSIGN_OR_RETURN(operand.shape, cursor.ShapeText());
    operand.name = cursor.Word();
    if ((!cursor.Take(",") && !cursor.Rest().empty()) || instruction.operands.size() > kMaxRank) {
      return Invalid("cannot read the operands ", Quoted(list));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string Shape::ToString() const {
  std::string text = absl::StrCat(type, "[", absl::StrJoin(sizes, ","), "]");
  return sizes.empty() ? text : absl::StrCat(text, "{", absl::StrJoin(minor_to_major, ","), "}");
}

absl::StatusOr<Shape> ParseShape(absl::string_view text) {
  Cursor cursor(text);
  Shape shape{std::string(cursor.Word())};
  if (!cursor.Sees("[")) return Invalid(Quoted(text), " is no array's shape");
  ASSIGN_OR_RETURN(const absl::string_view sizes, cursor.Group());
  ASSIGN_OR_RETURN(shape.sizes, ParseList(Inside(sizes)));
  std::vector<int64_t> row_major(shape.sizes.size());
  std::iota(row_major.rbegin(), row_major.rend(), 0);
  shape.minor_to_major = row_major;
  if (!cursor.Sees("{")) return shape;
  ASSIGN_OR_RETURN(const absl::string_view layout, cursor.Group());
  // After a colon come the memory space, which changes nothing here, and tiles, which would.
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(Inside(layout), absl::MaxSplits(':', 1));
  ASSIGN_OR_RETURN(shape.minor_to_major, ParseList(parts.first));
  if (absl::StrContains(parts.second, "T(") ||
      !std::ranges::is_permutation(shape.minor_to_major, row_major)) {
    return Invalid("the layout of ", Quoted(text), " is no permutation of its dimensions");
  }
  return shape;
}

absl::StatusOr<std::vector<Shape>> ParseShapes(absl::string_view text) {
  std::vector<Shape> shapes;
  Cursor cursor(absl::StartsWith(text, "(") ? Inside(text) : text);
  do {
    ASSIGN_OR_RETURN(const absl::string_view element, cursor.ShapeText());
    ASSIGN_OR_RETURN(shapes.emplace_back(), ParseShape(element));
  } while (shapes.size() < kMaxRank && cursor.Take(","));
  return shapes;
}

absl::string_view TupleElement(absl::string_view shape, size_t index) {
  if (!absl::StartsWith(shape, "(")) return {};
  for (Cursor cursor(Inside(shape));; --index) {
    const absl::string_view element = cursor.ShapeText().value_or("");
    if (index == 0) return element;
    if (!cursor.Take(",")) return {};
  }
}

absl::StatusOr<Instruction> ParseInstruction(absl::string_view text, Depth depth) {
  Instruction instruction;
  Cursor cursor(text);
  cursor.Take("ROOT ");
  ASSIGN_OR_RETURN(instruction.shape, cursor.ShapeText());
  if (instruction.shape.empty()) {
    instruction.name = cursor.Word();
    if (!cursor.Take("=")) return Invalid("this is no HLO instruction: ", Quoted(text));
    ASSIGN_OR_RETURN(instruction.shape, cursor.ShapeText());
  }
  if (depth == Depth::kNameAndShape) return instruction;

  instruction.opcode = cursor.Word();
  if (instruction.shape.empty() || !cursor.Sees("("))
    return Invalid("this is no HLO instruction: ", Quoted(text));
  ASSIGN_OR_RETURN(const absl::string_view operands, cursor.Group());
  if (instruction.opcode == "custom-call" || instruction.opcode == "dot")
    RETURN_IF_ERROR(ParseOperands(Inside(operands), instruction));
  while (cursor.Take(",")) {
    // In a message, the sentence may go on after a comma.
    static const RE2 kProse(R"([A-Za-z]+[:.]? +[^= ])", RE2::Latin1);
    if (re2::StringPiece rest(cursor.Rest().data(), cursor.Rest().size());
        RE2::Consume(&rest, kProse))
      break;
    const absl::string_view key = cursor.Word();
    if (key.empty() || !cursor.Take("=") || instruction.attributes.size() == kMaxNesting) {
      return Invalid("cannot read the attribute ", Quoted(key), " before ", Quoted(cursor.Rest()));
    }
    ASSIGN_OR_RETURN(const absl::string_view value, cursor.Value());
    instruction.attributes.emplace_back(key, value);
  }
  instruction.rest = cursor.Rest();
  return instruction;
}

}  // namespace autotune::xla
