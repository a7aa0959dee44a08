#ifndef STORAGE_SQLITE_SCHEMA_H_
#define STORAGE_SQLITE_SCHEMA_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "storage/sqlite/sqlite.h"

namespace autotune {

// Script i takes a store from format version i to i + 1. A released script never changes.
absl::Span<const char* const> Migrations();

// This is the first format whose pages have checksums. An older store is copied into a new file,
// and not migrated in place, so the script of this version only ever runs on empty tables.
inline constexpr int64_t kFirstCheckedFormat = 2;

// Returns the file's format version, or 0 for a blank file. Errors are Migrate's.
absl::StatusOr<int64_t> FormatOf(sqlite::Connection& connection, size_t latest);

// Brings a new or older store to the last version, in one transaction, and turns WAL on. Another
// program's database, or a newer format, is FAILED_PRECONDITION and is left untouched.
absl::Status Migrate(sqlite::Connection& connection, absl::Span<const char* const> migrations);

}  // namespace autotune

#endif  // STORAGE_SQLITE_SCHEMA_H_
