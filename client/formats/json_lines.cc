#include "client/formats/json_lines.h"

#include <utility>

#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/family.h"
#include "autotune/v1/model.pb.h"
#include "client/formats/cells.h"
#include "client/formats/families.h"
#include "client/formats/xla_inputs.h"

namespace autotune {
namespace {

Input InputOfLine(const v1::Problem& description, const absl::Status& parsed,
                  const std::string& where, const Defaults& defaults) {
  Input input{description.name(), parsed.ok() ? CompleteProblem(description, defaults) : parsed};
  if (description.has_model()) input.model = description.model();
  if (description.has_count()) input.count = description.count();
  if (input.count.value_or(1) < 1) input.problem = Invalid("count must be 1 or more");
  if (!input.problem.ok()) input.problem = At(where, input.problem.status());
  return input;
}

}  // namespace

bool IsJsonLines(absl::string_view head) { return absl::StartsWith(WithoutPreamble(head), "{"); }

absl::Status ReadJsonLine(absl::string_view line, const std::string& where,
                          const Defaults& defaults, const InputSink& sink) {
  const std::string json = Trimmed(line);
  if (json.empty() || IsComment(json)) return absl::OkStatus();
  v1::Problem description;
  const absl::Status parsed = FromJson(json, description);
  if (v1::XlaKey key; !parsed.ok() && absl::StrContains(json, "\"hlo\"") &&
                      FromJson(json, key, JsonUnknown::kIgnore).ok() && !key.hlo().empty()) {
    return sink(InputOfKey(std::move(key), where));
  }
  if (v1::Model model; !parsed.ok() && FromJson(json, model).ok() && model.calls().empty() &&
                       !model.not_covered().empty()) {
    for (const std::string& remark : model.not_covered())
      RETURN_IF_ERROR(sink({.name = remark, .kind = Input::kRemark, .model = model.name()}));
    return absl::OkStatus();
  }
  const auto family = parsed.ok() ? std::nullopt : FamilyFromJson(json);
  if (!family) return sink(InputOfLine(description, parsed, where, defaults));
  const auto members = family->ok() ? ProblemsOf(**family) : family->status();
  for (const v1::Problem& member : members.value_or(std::vector{description})) {
    Input input = InputOfLine(member, members.status(), where, defaults);
    input.in_family = true;
    RETURN_IF_ERROR(sink(std::move(input)));
  }
  return absl::OkStatus();
}

absl::Status ReadJsonLines(TextFile& file, const Defaults& defaults, const InputSink& sink) {
  for (absl::string_view line;;) {
    ASSIGN_OR_RETURN(const bool more, file.ReadLine(line));
    if (!more) return absl::OkStatus();
    RETURN_IF_ERROR(ReadJsonLine(line, file.Where(), defaults, sink));
  }
}

}  // namespace autotune
