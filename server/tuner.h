#ifndef AUTOTUNE_SERVER_TUNER_H_
#define AUTOTUNE_SERVER_TUNER_H_

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/v1/service.pb.h"
#include "server/catalog.h"
#include "server/devices.h"
#include "server/scheduler.h"
#include "storage/store.h"

namespace autotune {

inline constexpr int kMaxProblemsPerCall = 10'000;
inline constexpr size_t kMaxBuildIdBytes = 256;
inline constexpr size_t kMaxQueuedProblems = 100'000;

// The other end of a streaming call.
template <typename Message>
struct Caller {
  std::function<void(const Message&)> send;
  std::function<bool()> gone;
};

// What the daemon does, apart from gRPC. service.proto gives each call's contract. Thread-safe.
class Tuner {
 public:
  // The store and the devices must outlive it.
  Tuner(Store& store, const Devices& devices, const std::filesystem::path& record_folder);

  absl::StatusOr<v1::LookupResponse> Lookup(const v1::LookupRequest& request);
  absl::Status Tune(const v1::TuneRequest& request, const Caller<v1::TuneEvent>& caller);
  absl::Status ListCandidates(const v1::ListCandidatesRequest& request,
                              const Caller<v1::ListCandidatesResponse>& caller);
  v1::ListDevicesResponse ListDevices() const;

  absl::StatusOr<Question> Ask(const v1::Problem& problem, const v1::Target& target) const;

  // Makes waiting calls and running jobs end soon.
  void Stop();

 private:
  // The parts of a request that hold for all its problems.
  struct Terms {
    Catalog catalog;
    const v1::Constraints& constraints;
    const std::string& build_id;
  };
  // What is known of a problem without any device.
  struct Known {
    // Empty if the answer is an error.
    std::optional<Question> question;
    v1::Answer answer;
    std::optional<v1::TuningResult> result;
    // The answer is the one that this build got before.
    bool frozen = false;
  };

  std::vector<CatalogEntry> Entries() const;
  template <typename Request>
  absl::StatusOr<Terms> TermsOf(const Request& request) const;
  absl::StatusOr<Known> Recall(const v1::Problem& description, const Terms& terms);
  absl::Status Freeze(const Terms& terms, absl::Span<Known* const> batch);
  absl::Status Submit(const Question& question, const v1::SearchOptions& search, Mailbox* mailbox,
                      int index);
  absl::Status List(const Question& question, const v1::SearchOptions& search,
                    const std::function<bool(const Listing&)>& take);
  v1::Answer Guess(const Question& question, const v1::Constraints& constraints);

  Store& store_;
  const Devices& devices_;
  Scheduler scheduler_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SERVER_TUNER_H_
