#include "autotune/frameworks/xla/module.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune::xla {
namespace {

bool Starts(const RE2& pattern, absl::string_view line) {
  return pattern.Match({line.data(), line.size()}, 0, line.size(), RE2::ANCHOR_START, nullptr, 0);
}

}  // namespace

absl::Status ModuleScanner::AddLine(absl::string_view line, int64_t number) {
  static const RE2 kNamed(R"((ROOT\s+)?%?[\w.\-]+\s*=\s*(\(|[a-z]\w*\[|$))", RE2::Latin1);
  static const RE2 kKeyForm(R"((\(.*\)|[a-z]\w*\[\S*)\s+custom-call\()", RE2::Latin1);
  static const RE2 kHeader(R"(HloModule\b|ENTRY\b|%?[\w.\-]+\s*(\(.*\)\s*->.*)?\{$)", RE2::Latin1);
  line_number_ = number;
  if (statement_.empty()) statement_line_ = number;
  line = absl::StripAsciiWhitespace(line);
  if (line.empty() || absl::StartsWith(line, "//")) return absl::OkStatus();

  const bool continued = statement_.ends_with("=\n");
  const bool named = !continued && Starts(kNamed, line);
  const bool header = !named && !continued && Starts(kHeader, line);
  if (named || header || (!continued && Starts(kKeyForm, line))) {
    RETURN_IF_ERROR(Finish());
    statement_line_ = line_number_;
  }
  // Names are local to a computation.
  if (header) {
    shapes_.clear();
    shape_bytes_ = 0;
  }
  // Only a constant is ever this long, and its start has all that is needed.
  if (statement_.size() + line.size() > kMaxCallBytes) {
    if (MentionsLibraryCall(line)) {
      return Invalid("line ", line_number_, ": the call is longer than the limit of ",
                     FormatBytes(kMaxCallBytes));
    }
    line = line.substr(0, statement_.empty() ? kMaxCallBytes / 2 : 0);
    if (line.empty()) return absl::OkStatus();
  }
  absl::StrAppend(&statement_, line, "\n");
  return absl::OkStatus();
}

absl::string_view ModuleScanner::ShapeOf(absl::string_view operand) const {
  // NAME#1 is element 1 of the tuple NAME, and NAME#1#0 is the first element of that.
  const std::vector<absl::string_view> path = absl::StrSplit(operand, '#');
  const auto found = shapes_.find(path[0]);
  if (found == shapes_.end()) return {};
  absl::string_view shape = found->second;
  for (size_t i = 1, index = 0; i < path.size(); ++i)
    shape = absl::SimpleAtoi(path[i], &index) ? TupleElement(shape, index) : "";
  return shape;
}

void ModuleScanner::CountDot() {
  const absl::StatusOr<Instruction> dot = ParseInstruction(statement_);
  if (!dot.ok() || dot->opcode != "dot" || dot->operands.empty()) return;
  ++dots_;
  const Instruction::Operand& first = dot->operands[0];
  const absl::StatusOr<Shape> lhs =
      ParseShape(first.shape.empty() ? ShapeOf(first.name) : first.shape);
  const absl::StatusOr<Shape> result = ParseShape(dot->shape);
  if (!lhs.ok() || !result.ok()) return;
  double flops = 2;
  for (const int64_t size : result->sizes) flops *= static_cast<double>(size);
  for (const absl::string_view word :
       absl::StrSplit(dot->Attribute("lhs_contracting_dims"), absl::ByAnyChar("{,}"))) {
    if (size_t axis = 0; absl::SimpleAtoi(word, &axis) && axis < lhs->sizes.size())
      flops *= static_cast<double>(lhs->sizes[axis]);
  }
  dot_flops_ += flops;
}

absl::Status ModuleScanner::Emit(const std::string& name) {
  const absl::StatusOr<Instruction> instruction = ParseInstruction(statement_);
  if (!instruction.ok()) return sink_(statement_line_, name, instruction.status());
  const auto shape_of = std::bind_front(&ModuleScanner::ShapeOf, this);
  if (MentionsLibraryCall(instruction->Attribute("custom_call_target"))) {
    RETURN_IF_ERROR(sink_(statement_line_, name, CallOf(*instruction, shape_of)));
  }
  if (!MentionsLibraryCall(instruction->rest)) return absl::OkStatus();
  return sink_(statement_line_, "",
               Invalid("cannot read a library call in ", Quoted(instruction->rest)));
}

absl::Status ModuleScanner::Finish() {
  const absl::StatusOr<Instruction> head = ParseInstruction(statement_, Depth::kNameAndShape);
  const std::string name = head.ok() ? std::string(head->name) : "";
  if (MentionsLibraryCall(statement_)) RETURN_IF_ERROR(Emit(name));
  if (absl::StrContains(statement_, " dot(")) CountDot();
  if (!name.empty() && shapes_.insert_or_assign(name, std::string(head->shape)).second) {
    shape_bytes_ += name.size() + head->shape.size() + 2 * sizeof(*shapes_.begin());
  }
  statement_.clear();
  if (shape_bytes_ <= kMaxShapeBytes) return absl::OkStatus();
  return Invalid("line ", line_number_, ": one computation's shapes pass the limit of ",
                 FormatBytes(kMaxShapeBytes));
}

double DotFlopsOf(absl::string_view hlo) {
  ModuleScanner scanner([](auto&&...) { return absl::OkStatus(); });
  for (const absl::string_view line : absl::StrSplit(hlo, '\n'))
    scanner.AddLine(line).IgnoreError();
  scanner.Finish().IgnoreError();
  return scanner.dot_flops();
}

}  // namespace autotune::xla
