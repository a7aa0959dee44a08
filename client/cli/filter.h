// Parses the ways in which an operator names stored answers and algorithms.

#ifndef CLIENT_CLI_FILTER_H_
#define CLIENT_CLI_FILTER_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "client/cli/options.h"

namespace autotune::cli {

// Parses "90m", "12h", "30d" or "2w" into seconds. A bare number is refused, as it may mean days.
absl::StatusOr<int64_t> ParseAge(absl::string_view text);

absl::StatusOr<v1::Filter> FilterOf(const Options& options);

// Parses an algorithm as `show` prints it, such as "23:2=1,14=3". "23" alone sets `any_knobs`.
absl::Status ParseAlgorithm(absl::string_view text, v1::SetRuleRequest& request);

// Says what to do when several answers have the given name.
enum class Namesakes : uint8_t { kEach, kRefuse };

// Handles a word that is no answer's id or name. Returns whether it was that of something else.
using OtherWord = std::function<absl::StatusOr<bool>(const std::string& word, bool is_id)>;

// Acts on each selector, and returns how that went. An error of its own concerns them all.
using SelectorBatch =
    std::function<absl::StatusOr<std::vector<absl::Status>>(const std::vector<v1::Selector>&)>;

// Calls `act` for the ids, names or problems of the command line, in batches. One that fails for
// its own reasons is reported, and makes the result false.
absl::StatusOr<bool> ForEachSelector(const Options& options, Namesakes namesakes,
                                     const SelectorBatch& act,
                                     const OtherWord& otherwise = nullptr);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_FILTER_H_
