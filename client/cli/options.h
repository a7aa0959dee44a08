// The command line as it was typed, and the requests that it stands for.
#ifndef AUTOTUNE_CLIENT_CLI_OPTIONS_H_
#define AUTOTUNE_CLIENT_CLI_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/base/address.h"
#include "autotune/v1/service.pb.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"

namespace autotune::cli {

struct Options {
  std::string server = kDefaultAddress;
  bool json = false;

  std::vector<std::string> files;
  // Set when the problem is given by flags.
  std::optional<ProblemKind> kind;
  Fields fields;
  Defaults defaults;

  std::string device;
  // Each is NAME=VERSION.
  std::vector<std::string> libraries;
  std::string cache = "cold";

  std::string max_workspace;
  std::vector<std::string> allow;
  bool xla_list = false;
  std::string build;

  std::string effort = "full";
  std::string budget;
  bool heuristic = false;
  bool queue = false;
};

// "4096", "32MiB", "1.5 GB". K, M and G alone are powers of 1,024.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text);
// "60" (seconds), "500ms", "2m".
absl::StatusOr<double> ParseSeconds(absl::string_view text);

absl::StatusOr<v1::Target> TargetOf(const Options& options);
absl::StatusOr<v1::Constraints> ConstraintsOf(const Options& options);
absl::StatusOr<v1::SearchOptions> SearchOf(const Options& options);

// Sets those of the three that `Request` has, and its build id.
template <typename Request>
absl::StatusOr<Request> RequestOf(const Options& options) {
  Request request;
  ASSIGN_OR_RETURN(*request.mutable_target(), TargetOf(options));
  ASSIGN_OR_RETURN(*request.mutable_search(), SearchOf(options));
  if constexpr (requires { request.constraints(); }) {
    ASSIGN_OR_RETURN(*request.mutable_constraints(), ConstraintsOf(options));
  }
  if constexpr (requires { request.build_id(); }) {
    if (!IsUtf8(options.build)) return Invalid("--build is not UTF-8 text");
    request.set_build_id(options.build);
  }
  return request;
}

// The problem of the flags, or those of the files.
absl::Status ReadInputs(const Options& options, const InputSink& sink);

}  // namespace autotune::cli

#endif  // AUTOTUNE_CLIENT_CLI_OPTIONS_H_
