// Runs an operator's queries on a store. Each may scan it, while lookups and writes go on.

#ifndef STORAGE_SQLITE_QUERIES_H_
#define STORAGE_SQLITE_QUERIES_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "storage/sqlite/store.h"

namespace autotune {

struct Listed {
  v1::TuningResult result;
  int64_t uses;
};

// All the queries of a Snapshot see one moment. Not thread-safe.
class Snapshot {
 public:
  static absl::Status Take(Store& store, const std::function<absl::Status(Snapshot&)>& body);

  // Counts the answers that match. Returns INVALID_ARGUMENT for a malformed filter.
  absl::StatusOr<int64_t> Count(const v1::Filter& filter);
  // Visits current results, with their failures. A limit of 0 is none. `after` resumes by key.
  absl::Status ForEach(const v1::ListAnswersRequest& page,
                       const std::function<absl::Status(Listed)>& take,
                       const ResultKey* after = nullptr);
  // Gives each answer's key, and its result as an encoded Record, in the order of the keys.
  absl::Status ForEachEncoded(
      const v1::Filter& filter, const ResultKey* after,
      const std::function<absl::Status(ResultKey, std::string record)>& take);
  absl::Status ForEachNote(const std::string& prefix,
                           const std::function<absl::Status(v1::Record)>& take,
                           const std::string& after = "");

  // Returns every result for the key, the current one first and then the newest.
  absl::StatusOr<std::vector<Listed>> History(const ResultKey& key);
  // Returns NOT_FOUND if no answer's id starts with `prefix`, and INVALID_ARGUMENT if several do.
  absl::StatusOr<ResultKey> KeyOfId(const std::string& prefix);

  absl::StatusOr<int64_t> CountAnswers();
  absl::StatusOr<int64_t> CountUnshared();
  absl::StatusOr<int64_t> CountLosses();
  // Returns how many entries a pruning of builds or reports would remove.
  absl::StatusOr<int64_t> CountOlder(const v1::Pruned& pruned);

 private:
  Snapshot(Store& store, sqlite::Connection& connection) : store_(store), connection_(connection) {}
  absl::Status Select(const char* columns, const v1::Filter& filter, const ResultKey* after,
                      const std::string& tail, int64_t limit, int64_t offset,
                      const sqlite::Connection::OnRow& on_row);

  Store& store_;
  sqlite::Connection& connection_;
};

}  // namespace autotune

#endif  // STORAGE_SQLITE_QUERIES_H_
