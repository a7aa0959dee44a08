#include "autotune/supervisor/candidate_stream.h"

#include <utility>

#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/headroom.h"
#include "autotune/problem/known_bad.h"

namespace autotune {
namespace {

constexpr int kMostRestarts = 2;
// A lister may be faster than the daemon, and the device should not wait while it is read.
constexpr size_t kMostAtOnce = 2048;
// How long past its budget a lister may take before it counts as hung.
constexpr absl::Duration kListerGrace = absl::Seconds(60);
constexpr absl::Duration kLastReplies = absl::Milliseconds(500);

}  // namespace

CandidateStream::CandidateStream(WorkerProcess& lister, const Problem& problem,
                                 const v1::Device& device, v1::Effort effort, double budget_s,
                                 absl::Span<const v1::AlgorithmProto> hints)
    : lister_(lister),
      problem_(problem),
      device_(device),
      effort_(effort),
      hints_(hints),
      deadline_(SteadyNow() + absl::Seconds(budget_s)) {}

CandidateStream::~CandidateStream() {
  // Starting another lister takes seconds on a GPU, so this one is asked to stop first.
  wire::Request stop;
  stop.mutable_stop();
  const absl::Time patience = SteadyNow() + kLastReplies;
  for (bool asked = in_flight_ && lister_.Running() && lister_.Send(stop).ok();
       asked && in_flight_;) {
    const absl::StatusOr<wire::Reply> reply = lister_.Receive(patience);
    if (!reply.ok() || SteadyNow() > patience) break;
    in_flight_ = !reply->last();
  }
  if (in_flight_) lister_.Stop();
}

absl::StatusOr<wire::Reply> CandidateStream::Receive(absl::Time deadline) {
  for (;;) {
    if (!in_flight_) {
      wire::Request request;
      *request.mutable_list()->mutable_problem() = problem_.proto();
      request.mutable_list()->set_library(device_.libraries(0).name());
      request.mutable_list()->set_effort(effort_);
      request.mutable_list()->mutable_hints()->Assign(hints_.begin(), hints_.end());
      request.mutable_list()->set_budget_s(absl::ToDoubleSeconds(deadline_ - SteadyNow()));
      RETURN_IF_ERROR(lister_.Send(request));
      in_flight_ = true;
    }
    absl::StatusOr<wire::Reply> reply = lister_.Receive(deadline);
    if (absl::IsAborted(reply.status()) || (reply.ok() && reply->last())) in_flight_ = false;
    if (!absl::IsAborted(reply.status()) || ++restarts_ > kMostRestarts) return reply;
  }
}

absl::StatusOr<Listing> CandidateStream::Next(double wait_s) {
  Listing listing{.little_to_gain = HasLittleToGain(problem_, device_),
                  .strictest_alignment_bytes = strictest_alignment_bytes_};
  while (!listing.done && listing.candidates.size() < kMostAtOnce) {
    absl::StatusOr<wire::Reply> reply =
        Receive(SteadyNow() + absl::Seconds(listing.candidates.empty() ? wait_s : 0));
    if (absl::IsDeadlineExceeded(reply.status()) && SteadyNow() < deadline_ + kListerGrace) break;
    if (const absl::Status status = reply.ok() ? ErrorOf(*reply) : reply.status(); !status.ok()) {
      if (seen_.empty() || absl::IsCancelled(status)) return status;
      listing.done = listing.cut_short = listing.incomplete = true;
      break;
    }
    for (v1::Candidate& candidate : *reply->mutable_candidates()) {
      if (!seen_.insert(AlgorithmHash(candidate.algorithm())).second) continue;
      if (auto reason = KnownBad(problem_, device_, candidate.algorithm())) {
        candidate.set_known_bad(*std::move(reason));
      }
      listing.candidates.push_back(std::move(candidate));
    }
    listing.strictest_alignment_bytes = strictest_alignment_bytes_ =
        reply->strictest_alignment_bytes();
    listing.done = reply->last();
    listing.cut_short = reply->cut_short();
    listing.incomplete = listing.cut_short && SteadyNow() < deadline_;
  }
  return listing;
}

}  // namespace autotune
