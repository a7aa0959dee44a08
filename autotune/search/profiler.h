#ifndef AUTOTUNE_SEARCH_PROFILER_H_
#define AUTOTUNE_SEARCH_PROFILER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "autotune/v1/result.pb.h"
#include "autotune/v1/worker.pb.h"

namespace autotune {

struct Listing {
  std::vector<v1::Candidate> candidates;
  // No more will come.
  bool done = false;
  // It ended before everything was listed.
  bool cut_short = false;
  // That was for another reason than the budget.
  bool incomplete = false;
  // Others have found that the default is about the best for such a problem on such a device.
  bool little_to_gain = false;
  // As in v1::Coverage; 0 if it is not known.
  int64_t strictest_alignment_bytes = 0;
};

// What came of running a candidate. A failed candidate is data, not an error.
struct Outcome {
  std::vector<double> samples_us;
  // The device was throttled or shared.
  bool noisy = false;
  std::optional<v1::Failure> failure;
  // As in v1::Measurement.
  bool includes_launch = false;
};

// A request to time one candidate.
struct Trial {
  const v1::Candidate* candidate;
  // With 0, this is the candidate's warm-up. Its one sample may include one-time costs.
  int runs;
};

// All that a search knows of a device: one problem's candidates, and ways to run them. An error
// means that the search cannot go on.
class Profiler {
 public:
  virtual ~Profiler() = default;

  // The candidates listed since the last call, each once, the library's own order first. Waits up
  // to `wait_s` if there are none yet.
  virtual absl::StatusOr<Listing> List(double wait_s) = 0;

  // Whether a candidate that compiles at run time can run without a long wait. Such candidates are
  // built as they are listed, while others are measured. Waits up to `wait_s` if it is not ready.
  virtual absl::StatusOr<bool> Ready(const v1::Candidate& /*candidate*/, double /*wait_s*/) {
    return true;
  }

  // Times a batch of candidates, and returns an outcome for each, in order. A batch costs far less
  // than as many calls. A device that has no use for `pattern` ignores it.
  virtual absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                                    wire::Pattern pattern) = 0;
  absl::StatusOr<Outcome> TimeOne(const v1::Candidate& candidate, int runs,
                                  wire::Pattern pattern = wire::SINGLE);
  // Compares the results with the reference. There are no samples.
  virtual absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) = 0;

  // The clock that budgets are held to.
  virtual double ElapsedSeconds() const = 0;
  // The time that faults have taken, which that clock leaves out.
  virtual double LostSeconds() const { return 0; }
  // The clock moves only when candidates run.
  virtual bool Simulated() const { return false; }
  // Otherwise no result counts as noisy.
  virtual bool HeedsLoad() const { return true; }
  // The device lowers its clock when a kernel draws too much power, and has wire::SUSTAINED.
  virtual bool HasPowerCap() const { return false; }
};

// A profiler that takes the candidates of a batch one after another.
class SerialProfiler : public Profiler {
 public:
  absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                            wire::Pattern pattern) override;

  virtual absl::StatusOr<Outcome> WarmUp(const v1::Candidate& candidate) = 0;
  virtual absl::StatusOr<Outcome> Measure(const v1::Candidate& candidate, int runs) = 0;
};

// Passes every call on to `inner`, which must outlive it.
class ProfilerWrapper : public Profiler {
 public:
  explicit ProfilerWrapper(Profiler& inner) : inner_(inner) {}

  absl::StatusOr<Listing> List(double wait_s) override { return inner_.List(wait_s); }
  absl::StatusOr<bool> Ready(const v1::Candidate& candidate, double wait_s) override {
    return inner_.Ready(candidate, wait_s);
  }
  absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                            wire::Pattern pattern) override {
    return inner_.Time(batch, pattern);
  }
  absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) override {
    return inner_.Check(candidate);
  }
  double ElapsedSeconds() const override { return inner_.ElapsedSeconds(); }
  double LostSeconds() const override { return inner_.LostSeconds(); }
  bool Simulated() const override { return inner_.Simulated(); }
  bool HeedsLoad() const override { return inner_.HeedsLoad(); }
  bool HasPowerCap() const override { return inner_.HasPowerCap(); }

 protected:
  Profiler& inner_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_PROFILER_H_
