// Stores models, which are lists of calls, and reports what each gains from the stored answers. The
// protos have the contracts.
#ifndef SERVER_ADMIN_MODELS_H_
#define SERVER_ADMIN_MODELS_H_

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "server/reply_stream.h"
#include "storage/committer.h"

namespace autotune {

absl::StatusOr<v1::PutModelResponse> PutModel(Committer& committer, const v1::Model& model);
absl::StatusOr<Refill<v1::ModelGain>> Report(Store& store, const v1::ReportRequest& request);

}  // namespace autotune

#endif  // SERVER_ADMIN_MODELS_H_
