// Answerer answers compilers' calls, without gRPC. service.proto gives each call's contract. A
// problem's own failure is in its answer, and an error status fails the whole call. Thread-safe.
//
//   v1::LookupRequest request;
//   *request.add_problems() = problem;
//   ASSIGN_OR_RETURN(const v1::LookupResponse response, answerer.Lookup(request));
//   if (response.answers(0).has_algorithm()) Use(response.answers(0).algorithm());
#ifndef SERVER_SERVING_ANSWERER_H_
#define SERVER_SERVING_ANSWERER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/answer/answers.h"
#include "server/calls.h"
#include "server/devices/fleet.h"
#include "server/jobs/background_jobs.h"
#include "server/jobs/tuning_plan.h"
#include "server/monitor.h"
#include "server/reply_stream.h"
#include "server/serving/build_replies.h"
#include "storage/committer.h"

namespace autotune {

class Answerer {
 public:
  Answerer(Store& store, Committer& committer, const Fleet& fleet, Scheduler& scheduler,
           BackgroundJobs& background, Monitor& monitor)
      : store_(store),
        committer_(committer),
        fleet_(fleet),
        scheduler_(scheduler),
        background_(background),
        monitor_(monitor) {}

  // Tells a cache where an answer came from.
  struct Origin {
    // The stamp is empty if the same request must be answered afresh.
    std::optional<Store::Stamp> stamp;
    // This is the answer's number in the store, or 0 if it has none.
    int64_t answer = 0;
  };

  absl::StatusOr<v1::LookupResponse> Lookup(const v1::LookupRequest& request,
                                            std::vector<Origin>* origins = nullptr,
                                            const std::function<bool()>& gone = nullptr);
  // `request` is an encoded TuneRequest, which the stream parses as it goes.
  NewStream<v1::TuneEvent> Tune(std::string request, const Caller& caller);
  absl::Status ListCandidates(const v1::ListCandidatesRequest& request,
                              const std::function<bool()>& gone,
                              const Send<v1::ListCandidatesResponse>& send);

  // Returns the library's own lists, in its order, and then the hints of `search` that it accepts.
  absl::StatusOr<std::vector<v1::Candidate>> Suggestions(const ScopedProblem& scoped,
                                                         v1::SearchOptions search = {});

 private:
  // Holds the parts of a request that apply to all its problems.
  struct Terms {
    Catalog catalog;
    const v1::Constraints& constraints;
    const std::string& build_id;
    const v1::SearchOptions& search;
    BuildReplies replies;

    v1::SearchOptions SearchFor(const ScopedProblem& scoped) const;
  };

  // Holds what is known of a problem without using any device.
  struct Known {
    // This is empty if the problem is invalid or has no scope. The answer then has the error.
    std::optional<ScopedProblem> scoped;
    v1::Answer answer;
    Origin origin;
    // Nothing is stored, or less than the request's search would find.
    bool wants_search = false;
    // The answer is the one that this build got before.
    bool frozen = false;
    // The problem was not tuned, because no device could measure it.
    bool had_no_device = false;
    // `has_result` says that a result is stored, and `measured` that this call waited for one.
    bool has_result = false;
    bool measured = false;
    // The problem's result was set aside as damaged.
    bool lost = false;
  };

  // The returned Terms refer to `request`, which must outlive them.
  absl::StatusOr<Terms> TermsOf(const v1::LookupRequest& request) const;
  absl::StatusOr<Terms> TermsOf(const v1::TuneRequest& request) const;
  // Reads what is stored. It counts the hit or the miss, unless the call is asking `again`.
  absl::StatusOr<Known> Recall(const v1::Problem& description, const Terms& terms,
                               std::optional<ResultSummary>* standing = nullptr,
                               bool again = false);
  // Tuning is the stream that Tune returns. It is defined in tuning.cc.
  class Tuning;
  static absl::Status Freeze(const Terms& terms, absl::Span<Known* const> batch);
  absl::Status CanTune(const ScopedProblem& scoped) const;
  absl::Status Queue(const Terms& terms, absl::Span<Known* const> batch);
  // Queues the problems that need a device which is not alive, though their caller is answered.
  absl::Status QueueStranded(const Terms& terms, absl::Span<Known* const> batch);
  absl::Status List(const ScopedProblem& scoped, const v1::SearchOptions& search,
                    const std::function<bool(const Listing&)>& take);
  v1::Answer Guess(const ScopedProblem& scoped, const v1::Constraints& constraints);
  // Returns the nearest neighbour's winner that the library accepts, or else a miss.
  absl::StatusOr<v1::Answer> Borrow(const ScopedProblem& scoped,
                                    const v1::Constraints& constraints);

  Store& store_;
  Committer& committer_;
  const Fleet& fleet_;
  Scheduler& scheduler_;
  BackgroundJobs& background_;
  Monitor& monitor_;
};

}  // namespace autotune

#endif  // SERVER_SERVING_ANSWERER_H_
