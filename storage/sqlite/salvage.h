// Copies what is intact of a store, which may be damaged or of format 1, into a new one.
#ifndef STORAGE_SQLITE_SALVAGE_H_
#define STORAGE_SQLITE_SALVAGE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/sqlite/sqlite.h"

namespace autotune {

// `from` is read without the check of its pages, so that each record is judged by its own checksum.
// Records of format 1 have none, and are validated. `to` is empty, and in a transaction.
//
// Returns the subjects of the records that are left behind, which `to` has in its table `losses`.
//
// If `log_is_empty`, it also saves the rows below a damaged part of a tree.
absl::StatusOr<std::vector<std::string>> Salvage(sqlite::Connection& from, int64_t format,
                                                 bool log_is_empty, sqlite::Connection& to);

}  // namespace autotune

#endif  // STORAGE_SQLITE_SALVAGE_H_
