#include "client/formats/tunableop_file.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/frameworks/torch/tunableop.h"
#include "client/formats/cells.h"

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

absl::Status ReadTunableOpFile(TextFile& file, const InputSink& sink) {
  for (absl::string_view line;;) {
    ASSIGN_OR_RETURN(const bool more, file.ReadLine(line));
    if (!more) return absl::OkStatus();
    if (!absl::StrContains(line, "TunableOp_") || Trimmed(line).starts_with('#')) continue;
    std::string operation;
    std::string parameters;
    Input input{.problem = Invalid("the operation has no parameters; is the line cut off?"),
                .is_call = true};
    if (RE2::PartialMatch({line.data(), line.size()}, EntryPattern(), &operation, &parameters))
      input.problem = torch::ProblemOfKey(operation, parameters);
    if (!input.problem.ok()) input.problem = At(file.Where(), input.problem.status());
    RETURN_IF_ERROR(sink(std::move(input)));
  }
}

}  // namespace autotune
