#ifndef SERVER_JOBS_MEASURER_H_
#define SERVER_JOBS_MEASURER_H_

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/supervisor/remote_device.h"
#include "server/jobs/remeasurer.h"
#include "server/jobs/scheduler.h"
#include "server/monitor.h"
#include "storage/committer.h"

namespace autotune {

// Does the work of started jobs. Thread-safe.
class Measurer {
 public:
  struct Options {
    // Results are signed with this name.
    std::string daemon;
    // Unless this is empty, every sample is written to a file in it.
    std::filesystem::path record_folder;
  };

  Measurer(Store& store, Committer& committer, Scheduler& scheduler, Remeasurer& remeasurer,
           Monitor& monitor, Options options)
      : store_(store),
        committer_(committer),
        scheduler_(scheduler),
        remeasurer_(remeasurer),
        monitor_(monitor),
        options_(std::move(options)) {}

  // Searches on `device`, unless the stored result is enough, and commits what it finds. Returns
  // the result that stands, which in a cluster may be another daemon's. A search in which nothing
  // passed is not stored, since its cause may be temporary.
  absl::StatusOr<Tuned> Run(RemoteDevice& device, const v1::Job& job);

 private:
  // Given a `twin` (see TwinsOf), it confirms the twin's leaders in place of a sweep.
  absl::StatusOr<v1::TuningResult> Measure(RemoteDevice& device, const ScopedProblem& scoped,
                                           const v1::SearchOptions& search,
                                           const std::optional<v1::TuningResult>& twin);
  // Times and checks a matmul as programs call it. Its only error is CANCELLED.
  absl::Status AddTrials(RemoteDevice& device, const ScopedProblem& scoped,
                         const v1::SearchOptions& search, v1::TuningResult& result);

  Store& store_;
  Committer& committer_;
  Scheduler& scheduler_;
  Remeasurer& remeasurer_;
  Monitor& monitor_;
  const Options options_;
};

}  // namespace autotune

#endif  // SERVER_JOBS_MEASURER_H_
