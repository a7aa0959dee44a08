// Backing up and checking a store while it is in use.

#ifndef STORAGE_SQLITE_MAINTENANCE_H_
#define STORAGE_SQLITE_MAINTENANCE_H_

#include <functional>

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "storage/sqlite/database.h"

namespace autotune {

// Hands `take` the bytes of a compact copy, which is first made beside the store.
absl::Status BackUp(Database& database, const std::function<absl::Status(absl::string_view)>& take);

// SQLite's own check, then every record's. What it finds is in the response, and is no error.
absl::StatusOr<v1::CheckResponse> CheckStore(Database& database);

}  // namespace autotune

#endif  // STORAGE_SQLITE_MAINTENANCE_H_
