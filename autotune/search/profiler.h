// Profiler is all that a search knows of a device: one problem's candidates, and ways to run them.
// A candidate that fails is data, in its Outcome. An error status means that the search cannot go
// on.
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
  // No more candidates will come.
  bool done = false;
  // The listing ended before it had every candidate.
  bool cut_short = false;
  // The listing was cut short by something other than the budget.
  bool incomplete = false;
  // Published sweeps found the default about the best for such a problem on such a device.
  bool little_to_gain = false;
  // v1::Coverage explains this field. It is 0 if it is not known.
  int64_t strictest_alignment_bytes = 0;
};

struct Outcome {
  std::vector<double> samples_us;
  // The device was throttled or shared.
  bool noisy = false;
  std::optional<v1::Failure> failure;
  // v1::Measurement explains this flag.
  bool includes_launch = false;
};

struct Trial {
  const v1::Candidate* candidate;
  // 0 asks for the candidate's warm-up, whose one sample may include one-time costs.
  int runs;
};

class Profiler {
 public:
  virtual ~Profiler() = default;

  // Returns the candidates listed since the last call, each once, the library's own list first.
  // Waits up to `wait_s` if there are none yet.
  virtual absl::StatusOr<Listing> List(double wait_s) = 0;

  // Returns whether a runtime-compiled candidate is built, and waits up to `wait_s` if it is not.
  // Such candidates are built as they are listed, while others are measured.
  virtual absl::StatusOr<bool> Ready(const v1::Candidate& /*candidate*/, double /*wait_s*/) {
    return true;
  }

  // Times a batch of candidates, and returns an outcome for each, in order. A batch costs far less
  // than as many calls. A device that has no use for `pattern` ignores it.
  virtual absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                                    wire::Pattern pattern) = 0;
  absl::StatusOr<Outcome> TimeOne(const v1::Candidate& candidate, int runs,
                                  wire::Pattern pattern = wire::SINGLE);
  // Compares the candidate's output with the reference. The outcome has no samples.
  virtual absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) = 0;

  // Reads the clock that budgets are held to.
  virtual double ElapsedSeconds() const = 0;
  // Returns the time that faults have taken, which ElapsedSeconds leaves out.
  virtual double LostSeconds() const { return 0; }
  // Returns whether the clock moves only when candidates run.
  virtual bool Simulated() const { return false; }
  // Returns false if no result should count as noisy, whatever else loads the device.
  virtual bool HeedsLoad() const { return true; }
  // Returns whether the device lowers its clock under a power cap, and supports wire::SUSTAINED.
  virtual bool HasPowerCap() const { return false; }
};

// Implements Time by running the candidates of a batch one after another.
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
