// Backs up, restores and checks a store. Errors are the database's or the file system's.

#ifndef STORAGE_SQLITE_MAINTENANCE_H_
#define STORAGE_SQLITE_MAINTENANCE_H_

#include <fstream>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "storage/sqlite/database.h"

namespace autotune {

// Makes a compact copy beside the store. The copy has no name, and goes when the stream closes.
absl::StatusOr<std::ifstream> BackUp(Database& database);

// Checks a backup, and puts it in the place of the store at `path`, which no daemon may be using.
// The files belong to whoever owns the folder. Returns where the old store is now, if there was
// one.
absl::StatusOr<std::string> RestoreStore(const std::string& path, const std::string& backup);

// Reads every page in use, and checks every record. What it finds is in the response, and is no
// error. It tells `database` of damage.
absl::StatusOr<v1::CheckResponse> CheckStore(Database& database);

}  // namespace autotune

#endif  // STORAGE_SQLITE_MAINTENANCE_H_
