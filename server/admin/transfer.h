// The calls that move a store's contents in and out. admin.proto has the contracts.

#ifndef SERVER_ADMIN_TRANSFER_H_
#define SERVER_ADMIN_TRANSFER_H_

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "server/calls.h"
#include "storage/ledger.h"

namespace autotune {

absl::Status Export(Store& store, const v1::ExportRequest& request,
                    const Caller<v1::ExportResponse>& caller);
absl::StatusOr<v1::ImportResponse> Import(Store& store, Ledger& ledger,
                                          const v1::ImportRequest& request);
absl::Status Backup(Store& store, const v1::BackupRequest& request,
                    const Caller<v1::BackupResponse>& caller);

}  // namespace autotune

#endif  // SERVER_ADMIN_TRANSFER_H_
