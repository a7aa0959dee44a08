#ifndef STORAGE_SQLITE_SCHEMA_H_
#define STORAGE_SQLITE_SCHEMA_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "storage/sqlite/sqlite.h"

namespace autotune {

// Script i takes a store from format version i to i + 1. A released script never changes.
absl::Span<const char* const> Migrations();

// Brings a new or older store to the last version, in one transaction, and turns WAL on. Another
// program's database, or a newer format, is FAILED_PRECONDITION and is left untouched.
absl::Status Migrate(sqlite::Connection& connection, absl::Span<const char* const> migrations);

}  // namespace autotune

#endif  // STORAGE_SQLITE_SCHEMA_H_
