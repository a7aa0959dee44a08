#ifndef AUTOTUNE_SERVER_TUNING_H_
#define AUTOTUNE_SERVER_TUNING_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "autotune/worker/remote_device.h"
#include "server/scheduler.h"
#include "storage/store.h"

namespace autotune {

// One job: searches on `device`, unless the store has enough by now, and stores what it finds. A
// search in which nothing passed is not stored, since its cause may pass. If `record_folder` is not
// empty, every sample is written to a file there.
absl::StatusOr<Tuned> RunTuning(Store& store, RemoteDevice& device,
                                const std::filesystem::path& record_folder,
                                const Question& question, const v1::SearchOptions& search,
                                const ProgressCallback& on_progress);

}  // namespace autotune

#endif  // AUTOTUNE_SERVER_TUNING_H_
