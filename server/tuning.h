#ifndef SERVER_TUNING_H_
#define SERVER_TUNING_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "autotune/worker/remote_device.h"
#include "server/node.h"

namespace autotune {

// One started job: searches on `device`, unless there is enough by now, and commits what it finds.
// The result is the one that stands, which in a cluster may be another daemon's. A search in which
// nothing passed is not stored, since its cause may pass. If `record_folder` is not empty, every
// sample is written to a file there.
absl::StatusOr<Tuned> RunTuning(Node& node, RemoteDevice& device,
                                const std::filesystem::path& record_folder, const v1::Job& job);

}  // namespace autotune

#endif  // SERVER_TUNING_H_
