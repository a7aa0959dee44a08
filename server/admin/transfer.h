// Implements the calls that move a store's contents in and out. admin.proto has the contracts.

#ifndef SERVER_ADMIN_TRANSFER_H_
#define SERVER_ADMIN_TRANSFER_H_

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "server/reply_stream.h"
#include "storage/committer.h"

namespace autotune {

Refill<v1::EncodedRecords> Export(Store& store, const v1::ExportRequest& request);
// `request` is an encoded ImportRequest.
absl::StatusOr<v1::ImportResponse> Import(Store& store, Committer& committer,
                                          absl::string_view request);
Refill<v1::BackupResponse> Backup(Store& store);

}  // namespace autotune

#endif  // SERVER_ADMIN_TRANSFER_H_
