// Holds the command line as it was typed, and builds the requests that it stands for.
#ifndef AUTOTUNE_CLIENT_CLI_OPTIONS_H_
#define AUTOTUNE_CLIENT_CLI_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/base/address.h"
#include "autotune/base/seconds.h"
#include "autotune/v1/admin.pb.h"
#include "autotune/v1/service.pb.h"
#include "autotuned/connection.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"

namespace autotune::cli {

struct FilterOptions {
  std::string library;
  std::string operation;
  std::string dtype;
  std::string match;
  std::string older_than;
  std::string newer_than;
  std::string unused_for;
  std::optional<double> min_speedup;
  std::optional<double> max_speedup;
};

struct ModelOptions {
  std::string source;
  std::string name;
  std::string python = "python3";
  // These are passed to the Python package, which reads the model.
  std::vector<std::string> arguments;
};

// The help texts in flags.cc say what each option means.
struct Options {
  ConnectionOptions connection = ConnectionOptions::FromEnvironment();
  // It is true with --server or AUTOTUNED_SERVER.
  bool names_server = false;
  bool uses_private_daemon = false;
  bool json = false;

  std::vector<std::string> files;
  // The kind is set when the problem is given by flags.
  std::optional<ProblemKind> kind;
  Fields fields;
  Defaults defaults;
  ModelOptions model;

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
  std::string total_budget;
  bool together = false;
  bool alone = false;
  bool heuristic = false;
  bool neighbour = false;
  bool queue = false;

  int gpu = 0;
  std::string library_folder;

  std::string out;
  int key_version = 0;
  std::string jax;
  std::string cuda;
  bool tune = false;

  std::vector<std::string> command;
  bool attach = false;
  bool no_queue = false;
  std::string max_wait;

  std::string format = "json";
  std::string torch;
  int alignment = 0;
  std::vector<std::string> models;

  FilterOptions filter;
  std::string listed;
  std::string sort = "key";
  bool reverse = false;
  int limit = 0;
  int page = 1;
  double interval_s = 1;
  std::string from;
  std::string to;

  std::string algorithm;
  std::string why;
  std::string report;
  std::vector<int64_t> job_ids;
  std::string what = "answers";
  bool background = false;
  bool all = false;
  bool dry_run = false;
  bool wait = false;
  bool replace = false;
  bool keep_faster = false;
};

// Parses "4096", "32MiB" or "1.5 GB". K, M and G alone are powers of 1,024.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text);
// Parses as ParseSeconds does, but the time must be above 0. An error names the flag.
absl::StatusOr<double> ParseBudget(const char* flag, absl::string_view text);

absl::StatusOr<v1::Target> TargetOf(const Options& options);
absl::StatusOr<v1::Constraints> ConstraintsOf(const Options& options);
absl::StatusOr<v1::SearchOptions> SearchOf(const Options& options);

// Returns a `Request` with the target, search, constraints and build id, as far as it has them.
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

// ReadInputs passes the problem of the flags, or those of the files or the model, to the sink. It
// notes on standard error what it skips, and a model's remarks.
enum class Fusions : uint8_t { kSkip, kKeep };
absl::Status ReadInputs(const Options& options, const InputSink& sink,
                        Fusions fusions = Fusions::kSkip, const InputSink& remarks = nullptr);

inline absl::StatusOr<std::unique_ptr<Connection>> Connect(const Options& options) {
  return Connection::Create(options.connection);
}

template <typename Response>
absl::StatusOr<Response> CallAdmin(const Options& options, const char* method,
                                   const Connection::Message& request) {
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  return connection->Call<Response>(absl::StrCat("Admin/", method), request);
}

// Returns "login@host".
std::string UserName();

}  // namespace autotune::cli

#endif  // AUTOTUNE_CLIENT_CLI_OPTIONS_H_
