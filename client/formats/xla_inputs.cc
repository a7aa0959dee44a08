#include "client/formats/xla_inputs.h"

#include <re2/re2.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

constexpr absl::string_view kOpcode = " custom-call(";

// Returns where the instruction starts in the text before its opcode: at its name, or its shape.
size_t StartOfCall(absl::string_view before) {
  static const RE2 kName(R"(((?:ROOT +)?%?[\w.\-]+ += +)$)", RE2::Latin1);
  constexpr size_t kLongestName = 300;
  size_t start = absl::StripTrailingAsciiWhitespace(before).size();
  for (int depth = 0; start > 0; --start) {
    const char c = before[start - 1];
    const bool closes = c == ')' || c == ']' || c == '}';
    const bool opens = c == '(' || c == '[' || c == '{';
    if (depth == 0 && !closes && !absl::ascii_isalnum(c)) break;
    depth += (closes ? 1 : 0) - (opens ? 1 : 0);
    if (depth == 0 && c == '(') {
      --start;
      break;
    }
  }
  const size_t near = std::min(start, kLongestName);
  re2::StringPiece name;
  RE2::PartialMatch({before.data() + start - near, near}, kName, &name);
  return start - name.size();
}

}  // namespace

Input InputOfKey(v1::XlaKey key, const std::string& where) {
  Input input{.is_call = true};
  if (!IsUtf8(key.hlo()) || !IsUtf8(key.device())) {
    input.problem = Invalid(where, ": the key is not UTF-8 text");
    return input;
  }
  if (xla::IsLibraryKey(key.hlo())) {
    const absl::StatusOr<xla::Call> call = xla::ParseCall(key.hlo());
    input.problem = call.ok() ? xla::ProblemOf(*call) : call.status();
    if (!input.problem.ok()) input.problem = At(where, input.problem.status());
  } else {
    input.kind = Input::kFusion;
  }
  input.where = where;
  input.xla_key = std::move(key);
  return input;
}

bool IsHlo(absl::string_view head) {
  return absl::StartsWith(head, "HloModule") || absl::StrContains(head, "\nHloModule") ||
         absl::StrContains(head, "\rHloModule") || absl::StrContains(head, "custom-call(") ||
         absl::StrContains(head, " parameter(");
}

HloReader::HloReader(const TextFile& file, const InputSink& sink)
    : file_(file), sink_(sink), scanner_(std::bind_front(&HloReader::Take, this)) {}

absl::Status HloReader::Take(int64_t line, const std::string& name,
                             const absl::StatusOr<xla::Call>& call) {
  Input input{.name = name,
              .problem = call.ok() ? xla::ProblemOf(*call) : call.status(),
              .where = file_.Where(line),
              .is_call = true};
  if (!input.problem.ok())
    input.problem =
        At(name.empty() ? input.where : input.where + ": " + name, input.problem.status());
  if (const auto hlo = call.ok() ? xla::KeyHloOf(*call) : call.status(); hlo.ok() && IsUtf8(*hlo))
    input.xla_key.emplace().set_hlo(*hlo);
  return sunk_ = sink_(std::move(input));
}

absl::Status HloReader::Located(const absl::Status& status) const {
  return status.ok() || !sunk_.ok() ? status : At(file_.name(), status);
}

absl::Status HloReader::AddPiece(absl::string_view piece, int64_t number) {
  static const RE2 kTarget(
      R"(custom_call_target\W{0,12}\w{0,8}(cudnn\W{0,2}conv|cublas\W{0,2}(gemm|lt)))", RE2::Latin1);
  if (!absl::StrContains(piece, "custom_call_target") || xla::MentionsLibraryCall(piece) ||
      !RE2::PartialMatch({piece.data(), piece.size()}, kTarget)) {
    return Located(scanner_.AddLine(piece, number));
  }
  RETURN_IF_ERROR(Break());
  return Take(number, "",
              Invalid("its custom_call_target has lost a quote, an underscore or a $; was it "
                      "copied from a formatted page?"));
}

absl::Status HloReader::AddLine(absl::string_view line, int64_t number) {
  if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "//")) return absl::OkStatus();
  size_t done = 0;
  for (size_t from = 0, opcode = 0; (opcode = line.find(kOpcode, from)) != absl::string_view::npos;
       from = opcode + kOpcode.size()) {
    const size_t start = from + StartOfCall(line.substr(from, opcode - from));
    absl::string_view before = absl::StripAsciiWhitespace(line.substr(done, start - done));
    done = start;
    if (before.empty()) continue;
    // The scanner would take it for the name of what follows.
    absl::ConsumeSuffix(&before, "=");
    RETURN_IF_ERROR(AddPiece(before, number));
    RETURN_IF_ERROR(Break());
  }
  return AddPiece(line.substr(done), number);
}

absl::Status HloReader::Finish() {
  RETURN_IF_ERROR(Break());
  if (scanner_.dots() == 0) return absl::OkStatus();
  return sink_({.problem = Invalid(file_.name(), ": it has matmuls that are no library calls"),
                .kind = Input::kDots,
                .count = scanner_.dots(),
                .flops = scanner_.dot_flops()});
}

}  // namespace autotune
