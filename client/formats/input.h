#ifndef AUTOTUNE_CLIENT_FORMATS_INPUT_H_
#define AUTOTUNE_CLIENT_FORMATS_INPUT_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"

namespace autotune {

// One row or library call of a file.
struct Input {
  // Also for a bad one, if it has a name.
  std::string name;
  // An error names the file, the line and the cause.
  absl::StatusOr<Problem> problem;
};

// An error from the sink stops the reading.
using InputSink = std::function<absl::Status(Input)>;

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_INPUT_H_
