// Records a tuning's samples, and replays them to a search that has no device.
#ifndef AUTOTUNE_SEARCH_RECORDING_H_
#define AUTOTUNE_SEARCH_RECORDING_H_

#include <cstdint>
#include <random>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "autotune/search/profiler.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

// Passes every call on to `inner`, and adds what comes back to `recording`.
class Recorder : public ProfilerWrapper {
 public:
  Recorder(Profiler& inner, v1::Recording& recording)
      : ProfilerWrapper(inner), recording_(recording) {}

  absl::StatusOr<Listing> List(double wait_s) override;
  absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                            wire::Pattern pattern) override;
  absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) override;

 private:
  v1::Recording::Entry& EntryOf(const v1::Candidate& candidate);

  v1::Recording& recording_;
  absl::flat_hash_map<std::string, v1::Recording::Entry*> entries_;
};

// Answers from a recording, drawing each sample at random from its candidate's. Its clock counts
// device time alone: every run, warm-ups and checks too. Candidates that never ran are not listed,
// and one that was never checked passes.
class Replayer : public SerialProfiler {
 public:
  // `recording` must outlive the replayer.
  Replayer(const v1::Recording& recording, uint64_t seed);

  absl::StatusOr<Listing> List(double wait_s) override;
  absl::StatusOr<Outcome> WarmUp(const v1::Candidate& candidate) override;
  absl::StatusOr<Outcome> Measure(const v1::Candidate& candidate, int runs) override;
  absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) override;
  double ElapsedSeconds() const override { return elapsed_us_ / 1e6; }
  bool Simulated() const override { return true; }

 private:
  const v1::Recording::Entry& EntryOf(const v1::Candidate& candidate) const;

  std::vector<v1::Candidate> unlisted_;
  absl::flat_hash_map<std::string, const v1::Recording::Entry*> entries_;
  std::mt19937_64 random_;
  double elapsed_us_ = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_RECORDING_H_
