#ifndef AUTOTUNE_SEARCH_PROFILER_H_
#define AUTOTUNE_SEARCH_PROFILER_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

struct Listing {
  std::vector<v1::Candidate> candidates;
  // No more will come.
  bool done = false;
  // It ended before everything was listed.
  bool cut_short = false;
};

// What came of running a candidate. A failed candidate is data, not an error.
struct Outcome {
  std::vector<double> samples_us;
  // The device was throttled or shared.
  bool noisy = false;
  std::optional<v1::Failure> failure;
};

// All that a search knows of a device: one problem's candidates, and ways to run them. An error
// means that the search cannot go on.
class Profiler {
 public:
  virtual ~Profiler() = default;

  // The candidates listed since the last call, each once, the library's own order first. Waits up
  // to `wait_s` if there are none yet.
  virtual absl::StatusOr<Listing> List(double wait_s) = 0;

  // A hint that these will run soon, so that slow builds can share the cores.
  virtual absl::Status Prepare(absl::Span<const v1::Candidate* const> /*candidates*/) {
    return absl::OkStatus();
  }

  // A candidate's first run. Its one sample may include one-time costs.
  virtual absl::StatusOr<Outcome> WarmUp(const v1::Candidate& candidate) = 0;
  virtual absl::StatusOr<Outcome> Measure(const v1::Candidate& candidate, int runs) = 0;
  // Compares the results with the reference. There are no samples.
  virtual absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) = 0;

  // The clock that budgets are held to.
  virtual double ElapsedSeconds() const = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_PROFILER_H_
