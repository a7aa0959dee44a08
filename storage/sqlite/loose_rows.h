// Reads rows from the leaves of a database whose trees no longer lead to them.
#ifndef STORAGE_SQLITE_LOOSE_ROWS_H_
#define STORAGE_SQLITE_LOOSE_ROWS_H_

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "storage/sqlite/sqlite.h"

namespace autotune::sqlite {

// Gives `take` each row whose rowid is `wanted`, in the order of those. A page does not say which
// table it belongs to, so the rows are of all tables, and may be damaged. The values start with the
// rowid, and a NULL is 0. Pages that are free are left out, since their rows were deleted; if the
// list of those is damaged, there are no rows. The file must have checked pages, and an empty log.
absl::Status ForEachLooseRow(Connection& connection, const std::function<bool(int64_t)>& wanted,
                             const std::function<absl::Status(absl::Span<const Value>)>& take);

}  // namespace autotune::sqlite

#endif  // STORAGE_SQLITE_LOOSE_ROWS_H_
