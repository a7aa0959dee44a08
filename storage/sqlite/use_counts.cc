#include "storage/sqlite/use_counts.h"

#include "autotune/base/status.h"

namespace autotune {
namespace {

#define AUTOTUNE_USES_SQL                                                     \
  "SELECT problem, model, library, version, cache_state, count, last, answer" \
  " FROM uses JOIN answers ON id = answer"

Uses UsesIn(const sqlite::Row& row) {
  const auto text = [&](int column) { return std::string(row.Bytes(column)); };
  return {{text(0), text(1), text(2), text(3), static_cast<v1::CacheState>(row.Integer(4))},
          row.Integer(5),
          row.Integer(6)};
}

}  // namespace

void UseCounts::Count(absl::Span<const int64_t> answers) {
  const MutexLock lock(mutex_);
  for (const int64_t answer : answers) {
    auto& page = unsaved_[answer / kPerPage];
    if (page == nullptr) page = std::make_unique<std::array<uint32_t, kPerPage>>();
    ++(*page)[answer % kPerPage];
  }
}

absl::Status UseCounts::Save() {
  Pages taken;
  if (const MutexLock lock(mutex_); !unsaved_.empty()) taken.swap(unsaved_);
  if (taken.empty()) return absl::OkStatus();
  std::vector<std::pair<int64_t, int64_t>> counts;
  for (const auto& [number, page] : taken) {
    for (int64_t i = 0; i < kPerPage; ++i) {
      if ((*page)[i] != 0) counts.emplace_back(number * kPerPage + i, (*page)[i]);
    }
  }
  RETURN_IF_ERROR(database_.Write([&](sqlite::Connection& connection) {
    for (const auto& [answer, count] : counts) {
      RETURN_IF_ERROR(
          connection.Run("INSERT INTO uses VALUES (?1, ?2, unixepoch()) ON CONFLICT DO UPDATE SET "
                         "count = count + ?2, last = unixepoch()",
                         {answer, count}));
    }
    return absl::OkStatus();
  }));
  if (!clustered_) return absl::OkStatus();
  const MutexLock lock(mutex_);
  for (const auto& [answer, count] : counts) unshared_[answer] += count;
  return absl::OkStatus();
}

void UseCounts::Forget() {
  const MutexLock lock(mutex_);
  unsaved_.clear();
  unshared_.clear();
}

absl::StatusOr<std::vector<Uses>> UseCounts::TakeUnshared(size_t limit) {
  RETURN_IF_ERROR(Save());
  std::vector<std::pair<int64_t, int64_t>> counts;
  {
    const MutexLock lock(mutex_);
    for (auto next = unshared_.begin(); next != unshared_.end() && counts.size() < limit;) {
      counts.emplace_back(*next);
      unshared_.erase(next++);
    }
  }
  std::vector<Uses> uses;
  if (counts.empty()) return uses;
  RETURN_IF_ERROR(database_.Read([&](sqlite::Connection& connection) {
    for (const auto& [answer, count] : counts) {
      RETURN_IF_ERROR(connection.Run(AUTOTUNE_USES_SQL " WHERE answer = ?", {answer},
                                     [&uses, fresh = count](const sqlite::Row& row) {
                                       uses.emplace_back(UsesIn(row)).count = fresh;
                                       return absl::OkStatus();
                                     }));
    }
    return absl::OkStatus();
  }));
  return uses;
}

absl::StatusOr<std::vector<Uses>> UseCounts::Totals(int64_t& cursor, int64_t limit) {
  std::vector<Uses> uses;
  RETURN_IF_ERROR(database_.Read([&](sqlite::Connection& connection) {
    return connection.Run(AUTOTUNE_USES_SQL " WHERE answer > ? ORDER BY answer LIMIT ?",
                          {cursor, limit}, [&](const sqlite::Row& row) {
                            Uses& each = uses.emplace_back(UsesIn(row));
                            cursor = row.Integer(7);
                            const MutexLock lock(mutex_);
                            if (unshared_.contains(cursor)) each.count -= unshared_[cursor];
                            return absl::OkStatus();
                          });
  }));
  return uses;
}

absl::Status UseCounts::Adopt(const std::vector<Uses>& totals) {
  if (totals.empty()) return absl::OkStatus();
  return database_.Write([&](sqlite::Connection& connection) {
    for (const auto& [key, count, last_unix_s] : totals) {
      RETURN_IF_ERROR(connection.Run(
          "INSERT INTO uses SELECT id, ?6, ?7 FROM answers WHERE model = ?1 AND library = ?2 AND"
          " version = ?3 AND problem = ?4 AND cache_state = ?5"
          " ON CONFLICT DO UPDATE SET count = max(count, ?6), last = max(last, ?7)",
          {key.model, key.library, key.version, key.problem, int64_t{key.cache_state}, count,
           last_unix_s}));
    }
    return absl::OkStatus();
  });
}

}  // namespace autotune
