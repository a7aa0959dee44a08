#include "client/cli/options.h"

#include <pwd.h>
#include <re2/re2.h>
#include <unistd.h>

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "client/formats/cells.h"

namespace autotune::cli {

// CLI11's units will not do here or for ages: with a fraction, it keeps six digits of the result.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text) {
  static const RE2 kSize(R"((\d+(?:\.\d+)?) ?(?:([kmgt])(ib?|b)?|b)?)");
  double count = 0;
  std::string prefix;
  std::string suffix;
  if (!RE2::FullMatch(absl::AsciiStrToLower(text), kSize, &count, &prefix, &suffix)) {
    return Invalid(Quoted(text), " is not a size such as 4096 or 32MiB");
  }
  const size_t power = prefix.empty() ? 0 : std::string("kmgt").find(prefix) + 1;
  const double bytes = count * std::pow(suffix == "b" ? 1000 : 1024, power);
  if (bytes > 0x1p53) return Invalid(Quoted(text), " is too large");
  return static_cast<uint64_t>(bytes);
}

absl::StatusOr<double> ParseBudget(const char* flag, absl::string_view text) {
  absl::StatusOr<double> seconds = ParseSeconds(text);
  if (!seconds.ok()) return At(flag, seconds.status());
  return *seconds > 0 ? seconds : Invalid(flag, " must be above 0");
}

absl::StatusOr<v1::Target> TargetOf(const Options& options) {
  v1::Target target;
  target.set_device(Printable(options.device));
  target.set_cache_state(options.cache == "warm" ? v1::CACHE_WARM : v1::CACHE_COLD);
  for (const std::string& text : options.libraries) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(Printable(text), absl::MaxSplits('=', 1));
    if (parts.first.empty() || text.ends_with('='))
      return Invalid("--library ", Quoted(text), " is not like cudnn or cudnn=9.19.0");
    v1::Library& library = *target.add_libraries();
    library.set_name(absl::AsciiStrToLower(parts.first));
    library.set_version(parts.second);
  }
  return target;
}

absl::StatusOr<v1::Constraints> ConstraintsOf(const Options& options) {
  v1::Constraints constraints;
  if (!options.max_workspace.empty()) {
    const absl::StatusOr<uint64_t> bytes = ParseBytes(options.max_workspace);
    if (!bytes.ok()) return At("--max-workspace", bytes.status());
    constraints.set_max_workspace_bytes(*bytes);
  }
  for (const std::string& word : options.allow) {
    if (Normalized(word) == "nondeterministic") {
      constraints.set_allow_nondeterministic(true);
    } else if (Normalized(word) == "reduced_precision") {
      constraints.set_allow_reduced_precision(true);
    } else {
      return Invalid("--allow takes nondeterministic and reduced-precision, not ", Quoted(word));
    }
  }
  constraints.set_within_xla_list(options.xla_list);
  return constraints;
}

absl::StatusOr<v1::SearchOptions> SearchOf(const Options& options) {
  v1::SearchOptions search;
  search.set_effort(options.effort == "quick" ? v1::EFFORT_QUICK : v1::EFFORT_FULL);
  if (options.effort == "race") search.set_short_race(true);
  if (options.budget.empty()) return search;
  ASSIGN_OR_RETURN(const double budget_s, ParseBudget("--budget", options.budget));
  search.set_budget_s(budget_s);
  return search;
}

std::string UserName() {
  const passwd* user = getpwuid(getuid());
  return Printable(
      absl::StrCat(user != nullptr ? user->pw_name : absl::StrCat(getuid()), "@", HostName()));
}

}  // namespace autotune::cli
