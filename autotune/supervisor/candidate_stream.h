#ifndef AUTOTUNE_SUPERVISOR_CANDIDATE_STREAM_H_
#define AUTOTUNE_SUPERVISOR_CANDIDATE_STREAM_H_

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "autotune/problem/problem.h"
#include "autotune/search/profiler.h"
#include "autotune/supervisor/process.h"

namespace autotune {

// Streams one problem's candidates as a worker lists them, with the known-bad ones marked. If the
// worker dies, another starts over, and repeats are skipped. Destroying the stream early stops the
// listing. The arguments must outlive the stream.
class CandidateStream {
 public:
  CandidateStream(WorkerProcess& lister, const Problem& problem, const v1::Device& device,
                  v1::Effort effort, double budget_s, absl::Span<const v1::AlgorithmProto> hints);
  CandidateStream(const CandidateStream&) = delete;
  CandidateStream& operator=(const CandidateStream&) = delete;
  ~CandidateStream();

  // Implements Profiler::List. A listing that fails after finding something counts as cut short.
  absl::StatusOr<Listing> Next(double wait_s);

 private:
  absl::StatusOr<wire::Reply> Receive(absl::Time deadline);

  WorkerProcess& lister_;
  const Problem& problem_;
  const v1::Device& device_;
  const v1::Effort effort_;
  const absl::Span<const v1::AlgorithmProto> hints_;
  const absl::Time deadline_;
  bool in_flight_ = false;
  int restarts_ = 0;
  int64_t strictest_alignment_bytes_ = 0;
  // This holds the AlgorithmHash of each candidate so far.
  absl::flat_hash_set<size_t> seen_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_CANDIDATE_STREAM_H_
