#include "client/formats/tunableop_file.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/frameworks/torch/tunableop.h"
#include "client/formats/text_file.h"

namespace autotune {
namespace {

// No cell that matters holds a separator or a quote, so whatever a spreadsheet has put between the
// operation and its parameters will do.
const RE2& EntryPattern() {
  static const RE2 kEntry(R"((\w+TunableOp_[\w:<>]+)[^\w\n\r]+([tnc]{2}_[\w*]*))", RE2::Latin1);
  return kEntry;
}

}  // namespace

bool IsTunableOpFile(absl::string_view head) {
  static const RE2 kValidator(R"(Validator\W+PT_VERSION)", RE2::Latin1);
  const re2::StringPiece text(head.data(), head.size());
  return RE2::PartialMatch(text, kValidator) || RE2::PartialMatch(text, EntryPattern());
}

std::vector<absl::StatusOr<Problem>> TunableOpProblemsIn(absl::string_view line) {
  std::vector<absl::StatusOr<Problem>> problems;
  if (!absl::StrContains(line, "TunableOp_") || IsComment(line)) return problems;
  std::string operation;
  std::string parameters;
  for (re2::StringPiece rest(line.data(), line.size());
       RE2::FindAndConsume(&rest, EntryPattern(), &operation, &parameters);)
    problems.push_back(torch::ProblemOfKey(operation, parameters));
  if (problems.empty())
    problems.emplace_back(Invalid("the operation has no parameters; is the line cut off?"));
  return problems;
}

}  // namespace autotune
