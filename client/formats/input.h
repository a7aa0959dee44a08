// An Input is one row, library call or key that a reader found in a file. It is a plain value. A
// bad row is an Input too, with the error in `problem`, so that the reading can go on.
#ifndef CLIENT_FORMATS_INPUT_H_
#define CLIENT_FORMATS_INPUT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/xla.pb.h"

namespace autotune {

struct Input {
  enum Kind : uint8_t {
    kProblem,
    // The input is one of XLA's keys that is no library call. It has no problem.
    kFusion,
    // The input is a file of a folder that is in no known format. `problem` says so.
    kForeignFile,
    // The input is work of a model that no problem covers. `name` says what.
    kRemark,
    // The input follows HLO with dots that are no library calls. `count` and `flops` sum them.
    kDots,
    // The input is something that the reader has assumed or passed over. `problem` says what.
    kNote,
  };

  // A bad input keeps its name too, if it has one.
  std::string name;
  // An error names the file, the line and the cause.
  absl::StatusOr<Problem> problem = absl::InvalidArgumentError("it is a fusion");
  Kind kind = kProblem;
  // These three are set for XLA's files. `where` is a place such as "misses.log:7".
  std::string where;
  std::optional<v1::XlaKey> xla_key;
  std::optional<v1::EncodedXlaResult> xla_result;
  // These say which model makes the call, and how often.
  std::optional<std::string> model;
  std::optional<int64_t> count;
  // This is true if the input came from a range or a list of sizes.
  bool in_family = false;
  double flops = 0;
  // This is true for a call that a program made, and false for a row that somebody wrote.
  bool is_call = false;

  // Returns the problem, which must be valid, with `model` and `count` filled in.
  v1::Problem Tagged() const {
    v1::Problem tagged = problem->proto();
    if (model) tagged.set_model(*model);
    if (count) tagged.set_count(*count);
    return tagged;
  }
};

// An error from the sink stops the reading.
using InputSink = std::function<absl::Status(Input)>;

}  // namespace autotune

#endif  // CLIENT_FORMATS_INPUT_H_
