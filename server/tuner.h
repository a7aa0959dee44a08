#ifndef SERVER_TUNER_H_
#define SERVER_TUNER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/answer/answers.h"
#include "server/node.h"

namespace autotune {

inline constexpr int kMaxProblemsPerCall = 10'000;
inline constexpr size_t kMaxBuildIdBytes = 256;

// INVALID_ARGUMENT for a call past the limits.
absl::Status CheckLimits(int count, const std::string& build_id, const v1::SearchOptions& search);

// Answers compilers, apart from gRPC. service.proto gives each call's contract. Thread-safe.
class Tuner {
 public:
  explicit Tuner(Node& node) : node_(node) {}

  // For a cache: where an answer came from.
  struct Origin {
    // Empty if the same request must be answered afresh.
    std::optional<Store::Stamp> stamp;
    // In the store; 0 for none.
    int64_t answer = 0;
  };

  absl::StatusOr<v1::LookupResponse> Lookup(const v1::LookupRequest& request,
                                            std::vector<Origin>* origins = nullptr);
  absl::Status Tune(const v1::TuneRequest& request, const Caller<v1::TuneEvent>& caller);
  absl::Status ListCandidates(const v1::ListCandidatesRequest& request,
                              const Caller<v1::ListCandidatesResponse>& caller);

  absl::StatusOr<Question> Ask(const v1::Problem& problem, const v1::Target& target) const;
  // The library's own lists, in its order.
  absl::StatusOr<std::vector<v1::Candidate>> Suggestions(const Question& question);

  Node& node() { return node_; }

 private:
  // The parts of a request that hold for all its problems.
  struct Terms {
    Catalog catalog;
    const v1::Constraints& constraints;
    const std::string& build_id;
    const v1::SearchOptions& search;
    // The caller waits for measurements.
    bool tunes;

    v1::SearchOptions SearchFor(const Question& question) const;
  };

  // What is known of a problem without any device.
  struct Known {
    // Empty if the answer is an error.
    std::optional<Question> question;
    v1::Answer answer;
    Origin origin;
    // Nothing is stored, or less than the request's search would find.
    bool wants_search = false;
    // The answer is the one that this build got before.
    bool frozen = false;
  };

  template <typename Request>
  absl::StatusOr<Terms> TermsOf(const Request& request) const;
  absl::StatusOr<Known> Recall(const v1::Problem& description, const Terms& terms);
  absl::Status Freeze(const Terms& terms, absl::Span<Known* const> batch);
  absl::Status CanTune(const Question& question) const;
  absl::Status Queue(const Terms& terms, absl::Span<Known* const> batch);
  // Those that want a device which is not alive stay queued for it, though their caller is
  // answered.
  absl::Status QueueStranded(const Terms& terms, absl::Span<Known* const> batch);
  absl::Status List(const Question& question, const v1::SearchOptions& search,
                    const std::function<bool(const Listing&)>& take);
  v1::Answer Guess(const Question& question, const v1::Constraints& constraints);

  Node& node_;
};

}  // namespace autotune

#endif  // SERVER_TUNER_H_
