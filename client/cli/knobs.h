#ifndef CLIENT_CLI_KNOBS_H_
#define CLIENT_CLI_KNOBS_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace autotune::cli {

// Returns each part of an algorithm's description, paired with its meaning.
std::vector<std::pair<std::string, std::string>> KnobsInWords(absl::string_view description);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_KNOBS_H_
