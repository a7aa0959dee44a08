// Store holds the records of one daemon in SQLite. docs/storage.md has the format. Thread safety
// and errors are Database's, so a miss is an empty value and never an error.
//
//   ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open("autotuned.db"));
//   ASSIGN_OR_RETURN(const std::optional<tables::Current> current, store->Current(key));
//   if (current) Use(current->result);
#ifndef STORAGE_SQLITE_STORE_H_
#define STORAGE_SQLITE_STORE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "autotune/answer/rules.h"
#include "autotune/base/mutex.h"
#include "storage/sqlite/database.h"
#include "storage/sqlite/tables.h"
#include "storage/sqlite/use_counts.h"

namespace autotune {

class Store {
 public:
  // In a `clustered` store, this daemon's own results are provisional until the cluster has them.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path,
                                                     bool clustered = false);

  Database& database() { return *database_; }
  bool clustered() const { return clustered_; }

  // Returns the key's current result, if any, without its failures.
  absl::StatusOr<std::optional<tables::Current>> Current(const ResultKey& key);
  // Returns up to `limit` results whose subjects start with `prefix`, leaving out withdrawn ones.
  absl::StatusOr<std::vector<v1::ForeignResult>> ForeignResults(const std::string& prefix,
                                                                size_t limit);
  std::shared_ptr<const RuleSet> Rules() const;
  // Returns an entry for each device model and library version with a result, listing that library.
  std::vector<v1::Device> Devices() const;

  // Adds records as tables::Add does, and replaces each by the one that stands.
  absl::Status Add(std::vector<v1::Record>& records);

  // Returns whether the subject's record was set aside as damaged, and has not come back.
  absl::StatusOr<bool> WasLost(const std::string& subject);
  // Returns DATA_LOSS after a loss that may have taken any answer's latest revision, or a rule,
  // until that loss is forgotten. A cluster gives such records back by itself.
  absl::Status Trustworthy() const;
  absl::Status ForgetLosses();
  // Calls Database::Repair, and reloads what the store keeps in memory.
  absl::Status Repair();

  // Tells whether an answer may have changed since the stamp was taken. Take it before reading.
  struct Stamp {
    uint32_t stripe;
    uint32_t changes;
  };
  Stamp StampOf(const ResultKey& key) const;
  // The epoch is a stamp for every answer at once. It changes with the rules and the devices.
  uint64_t epoch() const { return epoch_; }
  bool IsCurrent(Stamp stamp) const { return stripes_[stamp.stripe] == stamp.changes; }
  void NextEpoch() { ++epoch_; }

  UseCounts& uses() { return uses_; }

  // The members below keep the store's copy of a cluster's log.

  struct Position {
    // The log's name is "CLUSTER/GENERATION".
    std::string log;
    int64_t cursor = 0;
    // This is the first row that was skipped as one of a newer release, or 0 if there is none.
    int64_t first_skipped = 0;
  };
  absl::StatusOr<Position> CopiedSoFar();
  // Returns a random id that stays the same for the store's whole life.
  absl::StatusOr<std::string> Identity();
  // Returns how far that log has been copied. For another log than before it starts over, and every
  // record is in doubt until the log shows it. Prunings stay out of another cluster.
  absl::StatusOr<int64_t> Join(const std::string& log);

  struct Offers {
    // Notes come first, so that a pruning precedes the result that followed it.
    std::vector<v1::Record> records;
    // The cluster had these results once.
    bool doubted = false;
  };
  absl::StatusOr<Offers> Unshared(int limit);
  // Marks a record to be offered again, as the cluster's copy is damaged. A result goes by its id.
  absl::Status Doubt(const std::string& subject, const std::string& id);

  // Takes records that stand in the cluster, in answer to `offered` or from its log up to `copied`.
  absl::Status Adopt(absl::Span<const v1::Record> standing, absl::Span<const v1::Record> offered,
                     const Position* copied = nullptr);

 private:
  Store(std::unique_ptr<Database> database, bool clustered)
      : database_(std::move(database)), clustered_(clustered) {}
  absl::Status Load();
  absl::Status Change(
      const std::function<absl::Status(sqlite::Connection&, tables::Changes&)>& body);

  const std::unique_ptr<Database> database_;
  const bool clustered_;
  std::atomic<bool> had_losses_ = false;
  std::atomic<bool> doubts_all_ = false;
  std::atomic<uint64_t> epoch_ = 0;
  std::array<std::atomic<uint32_t>, 1 << 18> stripes_{};
  mutable Mutex mutex_;
  std::vector<v1::Device> devices_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const RuleSet> rules_ ABSL_GUARDED_BY(mutex_);
  UseCounts uses_{*database_, clustered_};
};

}  // namespace autotune

#endif  // STORAGE_SQLITE_STORE_H_
