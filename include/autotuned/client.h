// Asks autotuned for algorithms from inside a compiler or a framework. Link with autotuned::client.
//
// A program must be able to go on without an answer: the daemon may be down, or may not have tuned
// the problem yet. Keep one Client, since it holds the connection and a cache. It is thread-safe.
//
//   // Returns nothing if the library's own choice should be used.
//   std::optional<autotune::v1::AlgorithmProto> Find(const autotune::v1::Problem& problem) {
//     static const auto client = autotune::Client::Create({});
//     if (!client.ok()) return std::nullopt;
//     const auto answers = (*client)->Lookup({problem});
//     if (!answers.ok() || !answers->front().has_algorithm()) return std::nullopt;
//     return answers->front().algorithm();
//   }

#ifndef AUTOTUNED_CLIENT_H_
#define AUTOTUNED_CLIENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "autotune/v1/service.pb.h"
#include "connection.h"

namespace autotune {

struct ClientOptions {
  ConnectionOptions connection = ConnectionOptions::FromEnvironment();
  // If this names a file from `autotunectl export`, that gives the answers, and no daemon is asked.
  std::string export_file;

  // The answers are for this device and these library versions. An answer holds for one version
  // only, so name the one that this process has loaded: see LoadedCudnn and LoadedCublasLt.
  v1::Target target;
  // The constraints limit what an algorithm may do. By default it is deterministic and at full
  // precision, with any amount of workspace.
  v1::Constraints constraints;
  // These options say how hard a problem is searched, when it has to be tuned.
  v1::SearchOptions search;
  // Processes that share a build id get the same answers, whatever is tuned in between.
  std::string build_id;
  // For a problem that is not tuned yet, Lookup gives the library's unmeasured pick.
  bool heuristic = false;
  // For a problem that is not tuned yet, Lookup has the daemon tune it in the background.
  bool queue = false;

  // A call is tried this many times, within its timeout, while no daemon answers.
  int attempts = 3;
  // The cache of answers holds this much. 0 turns it off.
  size_t cache_bytes = 32 << 20;
  // A cached answer is used for this long, so a pin, a denial or a new tuning can take as long to
  // reach this process.
  absl::Duration cache_lifetime = absl::Minutes(1);

  // For a problem that is not tuned yet, Lookup gives the winner of a nearby shape, unmeasured. It
  // has no effect with `export_file`.
  bool neighbour = false;
};

class Client {
 public:
  // The client connects on its first call. INVALID_ARGUMENT means a malformed option or file.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const ClientOptions& options);
  virtual ~Client() = default;

  // Returns what is stored, and never waits for a measurement. There is one answer for each
  // problem, in order. A problem that is not tuned, or is invalid, has an answer without an
  // algorithm, and the answer's `error` says what is wrong with it. The call itself fails with
  // UNAVAILABLE or DEADLINE_EXCEEDED if no daemon answers within `timeout`.
  virtual absl::StatusOr<std::vector<v1::Answer>> Lookup(
      absl::Span<const v1::Problem> problems, absl::Duration timeout = absl::Seconds(2)) = 0;
  // Works like Lookup, but waits until the problems that are not stored have been tuned. That can
  // take a minute for each.
  virtual absl::StatusOr<std::vector<v1::Answer>> Tune(
      absl::Span<const v1::Problem> problems,
      absl::Duration timeout = absl::InfiniteDuration()) = 0;

  // Counts the problems that were found in the cache, and those that were not. Only measured
  // answers are cached, so a problem that is not tuned yet is asked for again each time.
  struct CacheCounts {
    int64_t hits = 0;
    int64_t misses = 0;
  };
  virtual CacheCounts cache_counts() const = 0;
};

}  // namespace autotune

#endif  // AUTOTUNED_CLIENT_H_
