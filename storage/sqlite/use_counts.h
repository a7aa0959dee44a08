// Counts how often each of a store's answers has been served. In a cluster, the file holds the
// totals of all daemons. Thread safety and errors are Database's.
#ifndef STORAGE_SQLITE_USE_COUNTS_H_
#define STORAGE_SQLITE_USE_COUNTS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "autotune/base/mutex.h"
#include "storage/sqlite/database.h"
#include "storage/uses.h"

namespace autotune {

class UseCounts {
 public:
  UseCounts(Database& database, bool clustered) : database_(database), clustered_(clustered) {}

  // Counts are kept in memory, and reach the file at Save.
  void Count(absl::Span<const int64_t> answers);
  absl::Status Save();
  // Drops what is in memory, for a store whose answers have new numbers.
  void Forget();

  // The methods below exchange counts with a cluster.

  // Saves, and returns up to `limit` answers' uses that it has not returned before.
  absl::StatusOr<std::vector<Uses>> TakeUnshared(size_t limit);
  // Returns the totals of up to `limit` answers after number `cursor`, and advances `cursor`. They
  // leave out what TakeUnshared has yet to return.
  absl::StatusOr<std::vector<Uses>> Totals(int64_t& cursor, int64_t limit);
  // Raises the store's totals to the cluster's.
  absl::Status Adopt(const std::vector<Uses>& totals);

 private:
  // Answers are numbered in order, so pages of counts take a tenth of the memory of a plain map.
  static constexpr int64_t kPerPage = 256;
  using Pages = absl::flat_hash_map<int64_t, std::unique_ptr<std::array<uint32_t, kPerPage>>>;

  Database& database_;
  const bool clustered_;
  Mutex mutex_;
  Pages unsaved_ ABSL_GUARDED_BY(mutex_);
  // The key is the answer's number.
  absl::flat_hash_map<int64_t, int64_t> unshared_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // STORAGE_SQLITE_USE_COUNTS_H_
