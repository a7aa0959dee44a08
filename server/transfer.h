// The calls that move a store's contents in and out. admin.proto has the contracts.

#ifndef SERVER_TRANSFER_H_
#define SERVER_TRANSFER_H_

#include "absl/status/statusor.h"
#include "server/node.h"

namespace autotune {

absl::Status Export(Node& node, const v1::ExportRequest& request,
                    const Caller<v1::ExportResponse>& caller);
absl::StatusOr<v1::ImportResponse> Import(Node& node, const v1::ImportRequest& request);
absl::Status Backup(Node& node, const v1::BackupRequest& request,
                    const Caller<v1::BackupResponse>& caller);

}  // namespace autotune

#endif  // SERVER_TRANSFER_H_
