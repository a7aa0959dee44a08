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

// Answers compilers, apart from gRPC. service.proto gives each call's contract. Thread-safe.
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

  // For a cache: where an answer came from.
  struct Origin {
    // Empty if the same request must be answered afresh.
    std::optional<Store::Stamp> stamp;
    // In the store; 0 for none.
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

  // The library's own lists, in its order, and then the hints of `search` that it accepts.
  absl::StatusOr<std::vector<v1::Candidate>> Suggestions(const ScopedProblem& scoped,
                                                         v1::SearchOptions search = {});

 private:
  // The parts of a request that hold for all its problems.
  struct Terms {
    Catalog catalog;
    const v1::Constraints& constraints;
    const std::string& build_id;
    const v1::SearchOptions& search;
    BuildReplies replies;

    v1::SearchOptions SearchFor(const ScopedProblem& scoped) const;
  };

  // What is known of a problem without any device.
  struct Known {
    // Empty if the answer is an error.
    std::optional<ScopedProblem> scoped;
    v1::Answer answer;
    Origin origin;
    // Nothing is stored, or less than the request's search would find.
    bool wants_search = false;
    // The answer is the one that this build got before.
    bool frozen = false;
    // That is why it was not tuned.
    bool had_no_device = false;
    // Some result is stored, and this call has waited for one.
    bool has_result = false;
    bool measured = false;
    // Its result was set aside as damaged.
    bool lost = false;
  };

  // It refers to `request`.
  absl::StatusOr<Terms> TermsOf(const v1::LookupRequest& request) const;
  absl::StatusOr<Terms> TermsOf(const v1::TuneRequest& request) const;
  // It counts the hit or the miss, unless this is `again` for the same asking.
  absl::StatusOr<Known> Recall(const v1::Problem& description, const Terms& terms,
                               std::optional<ResultSummary>* standing = nullptr,
                               bool again = false);
  // Tune's stream, in tuning.cc.
  class Tuning;
  static absl::Status Freeze(const Terms& terms, absl::Span<Known* const> batch);
  absl::Status CanTune(const ScopedProblem& scoped) const;
  absl::Status Queue(const Terms& terms, absl::Span<Known* const> batch);
  // Those that want a device which is not alive stay queued for it, though their caller is
  // answered.
  absl::Status QueueStranded(const Terms& terms, absl::Span<Known* const> batch);
  absl::Status List(const ScopedProblem& scoped, const v1::SearchOptions& search,
                    const std::function<bool(const Listing&)>& take);
  v1::Answer Guess(const ScopedProblem& scoped, const v1::Constraints& constraints);
  // A miss if no neighbour has a winner that the library accepts.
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
