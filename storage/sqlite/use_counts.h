// How often each of a store's answers has been served.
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

// In a cluster, the file holds the totals of all daemons. Thread safety and errors are
// Database's.
class UseCounts {
 public:
  UseCounts(Database& database, bool clustered) : database_(database), clustered_(clustered) {}

  // Counts are kept in memory, and reach the file at Save.
  void Count(absl::Span<const int64_t> answers);
  absl::Status Save();
  // Drops what is in memory, for a store whose answers have new numbers.
  void Forget();

  // The rest is for a cluster's copy.

  // Saves, and returns up to `limit` answers' uses that it has not returned before.
  absl::StatusOr<std::vector<Uses>> TakeUnshared(size_t limit);
  // The totals of up to `limit` answers after number `cursor`, which it moves on. They leave out
  // what TakeUnshared has yet to return.
  absl::StatusOr<std::vector<Uses>> Totals(int64_t& cursor, int64_t limit);
  // Raises its totals to the cluster's.
  absl::Status Adopt(const std::vector<Uses>& totals);

 private:
  // Answers are numbered in order, so pages of counts take a tenth of the memory of a plain map.
  static constexpr int64_t kPerPage = 256;
  using Pages = absl::flat_hash_map<int64_t, std::unique_ptr<std::array<uint32_t, kPerPage>>>;

  Database& database_;
  const bool clustered_;
  Mutex mutex_;
  Pages unsaved_ ABSL_GUARDED_BY(mutex_);
  // By answer.
  absl::flat_hash_map<int64_t, int64_t> unshared_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // STORAGE_SQLITE_USE_COUNTS_H_
