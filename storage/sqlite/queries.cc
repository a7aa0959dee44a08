#include "storage/sqlite/queries.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/base/unknown_fields.h"

namespace autotune {
namespace {

constexpr const char* kResultByRow =
    "SELECT result, failures, revision, standing, checksum FROM results WHERE row = ?";

// The row starts with the columns problem, model, library, version and cache_state.
ResultKey KeyAt(const sqlite::Row& row) {
  return {std::string(row.Bytes(0)), std::string(row.Bytes(1)), std::string(row.Bytes(2)),
          std::string(row.Bytes(3)), static_cast<v1::CacheState>(row.Integer(4))};
}

// Returns the varieties that an operation's or a variety's name stands for, between line ends.
absl::StatusOr<std::string> VarietiesOf(const std::string& wanted) {
  std::vector<std::string> names;
  for (const Operation* operation : Operations()) {
    const std::vector<std::string> varieties = operation->varieties();
    if (wanted == operation->name())
      return absl::StrCat("\n", absl::StrJoin(varieties, "\n"), "\n");
    if (std::ranges::count(varieties, wanted) > 0) return absl::StrCat("\n", wanted, "\n");
    names.push_back(operation->name());
    if (varieties.size() > 1) names.insert(names.end(), varieties.begin(), varieties.end());
  }
  if (wanted.empty()) return "";
  return Invalid("the operation ", Quoted(wanted), " is not ", OneOf(names));
}

absl::Status CheckFilter(const v1::Filter& filter) {
  if (!filter.library().name().empty()) RETURN_IF_ERROR(CheckLibraryName(filter.library().name()));
  if (std::min({filter.older_than_s(), filter.newer_than_s(), filter.unused_for_s()}) < 0)
    return Invalid("an age is negative");
  if (std::isnan(filter.min_speedup()) || std::isnan(filter.max_speedup()))
    return Invalid("a speed-up is no number");
  // A condition that is passed over would widen a pruning.
  if (HasUnknownFields(filter)) {
    return Invalid("the filter has fields that this version does not know; upgrade the daemon");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Snapshot::Take(Store& store, const std::function<absl::Status(Snapshot&)>& body) {
  return store.database().ReadSnapshot([&](sqlite::Connection& connection) {
    Snapshot snapshot(store, connection);
    return body(snapshot);
  });
}

absl::Status Snapshot::Select(const char* columns, const v1::Filter& filter, const ResultKey* after,
                              const std::string& tail, int64_t limit, int64_t offset,
                              const sqlite::Connection::OnRow& on_row) {
  RETURN_IF_ERROR(CheckFilter(filter));
  ASSIGN_OR_RETURN(const std::string varieties, VarietiesOf(filter.operation()));
  std::string models = "\n";
  for (const v1::Device& device : store_.Devices()) {
    if (NamesModel(filter.device(), ModelOf(device)))
      absl::StrAppend(&models, ModelOf(device), "\n");
  }
  const int64_t now = absl::ToUnixSeconds(absl::Now());
  std::string sql = absl::StrCat("SELECT ", columns,
                                 " FROM answers a LEFT JOIN uses u ON u.answer = a.id WHERE true");
  std::vector<sqlite::Value> values;
  const auto where = [&](bool wanted, const char* condition, sqlite::Value value) {
    if (!wanted) return;
    absl::StrAppend(&sql, " AND ", condition);
    values.push_back(value);
  };
  where(!filter.device().empty(), "instr(?, char(10) || model || char(10))", models);
  where(!filter.library().name().empty(), "library = ?", filter.library().name());
  where(!filter.library().version().empty(), "version = ?", filter.library().version());
  where(!varieties.empty(), "instr(?, char(10) || operation || char(10))", varieties);
  where(filter.type() != v1::DATA_TYPE_UNSPECIFIED, "type = ?", int64_t{filter.type()});
  where(!filter.text().empty(), "instr(name || char(10) || problem, ?)", filter.text());
  where(!filter.name().empty(), "name = ?", filter.name());
  where(filter.has_older_than_s(), "tuned_at <= ?", now - filter.older_than_s());
  where(filter.has_newer_than_s(), "tuned_at >= ?", now - filter.newer_than_s());
  where(filter.has_unused_for_s(), "max(tuned_at, ifnull(u.last, 0)) <= ?",
        now - filter.unused_for_s());
  where(filter.has_min_speedup(), "speedup >= ?", filter.min_speedup());
  where(filter.has_max_speedup(), "speedup <= ?", filter.max_speedup());
  if (after != nullptr) {
    sql += " AND (model, library, version, problem, cache_state) > (?, ?, ?, ?, ?)";
    values.insert(values.end(), {after->model, after->library, after->version, after->problem,
                                 int64_t{after->cache_state}});
  }
  values.insert(values.end(), {limit > 0 ? limit : -1, offset});
  return connection_.Run(absl::StrCat(sql, tail, " LIMIT ? OFFSET ?").c_str(), values, on_row);
}

absl::StatusOr<int64_t> Snapshot::Count(const v1::Filter& filter) {
  if (filter.ByteSizeLong() == 0) return CountAnswers();
  int64_t count = 0;
  RETURN_IF_ERROR(Select("count(*)", filter, nullptr, "", 0, 0, [&](const sqlite::Row& row) {
    count = row.Integer(0);
    return absl::OkStatus();
  }));
  return count;
}

absl::Status Snapshot::ForEach(const v1::ListAnswersRequest& page,
                               const std::function<absl::Status(Listed)>& take,
                               const ResultKey* after) {
  // The entries are in the order of ListAnswersRequest.Order.
  constexpr std::array kOrders = {"",         "name",     "-time_us",
                                  "-speedup", "tuned_at", "-ifnull(u.count, 0)"};
  if (!v1::ListAnswersRequest::Order_IsValid(page.order())) return Invalid("unknown order");
  const char* direction = page.reverse() ? " DESC" : "";
  std::string order = " ORDER BY ";
  if (page.order() != v1::ListAnswersRequest::BY_KEY)
    absl::StrAppend(&order, kOrders.at(page.order()), direction, " NULLS LAST, ");
  for (const char* column : {"model", "library", "version", "problem"})
    absl::StrAppend(&order, column, direction, ", ");
  absl::StrAppend(&order, "cache_state", direction);
  return Select("current, ifnull(u.count, 0)", page.filter(), after, order, page.limit(),
                page.offset(), [&](const sqlite::Row& answer) {
                  return connection_.Run(kResultByRow, {answer.Integer(0)},
                                         [&](const sqlite::Row& row) -> absl::Status {
                                           ASSIGN_OR_RETURN(
                                               v1::TuningResult result,
                                               tables::ResultAt(row, 0, store_.clustered()));
                                           return take({std::move(result), answer.Integer(1)});
                                         });
                });
}

absl::Status Snapshot::ForEachEncoded(
    const v1::Filter& filter, const ResultKey* after,
    const std::function<absl::Status(ResultKey, std::string record)>& take) {
  return Select("problem, model, library, version, cache_state, current", filter, after,
                " ORDER BY model, library, version, problem, cache_state", 0, 0,
                [&](const sqlite::Row& answer) {
                  return connection_.Run(kResultByRow, {answer.Integer(5)},
                                         [&](const sqlite::Row& row) -> absl::Status {
                                           ASSIGN_OR_RETURN(std::string record,
                                                            tables::EncodedRecordAt(row, 0));
                                           return take(KeyAt(answer), std::move(record));
                                         });
                });
}

absl::Status Snapshot::ForEachNote(const std::string& prefix,
                                   const std::function<absl::Status(v1::Record)>& take,
                                   const std::string& after) {
  return tables::ForEachNote(connection_, prefix, take, after);
}

absl::StatusOr<std::vector<Listed>> Snapshot::History(const ResultKey& key) {
  std::vector<Listed> history;
  RETURN_IF_ERROR(connection_.Run(
      "SELECT result, failures, revision, standing, checksum, ifnull(u.count, 0)"
      " FROM answers a JOIN results r ON r.answer = a.id"
      " LEFT JOIN uses u ON u.answer = a.id WHERE model = ? AND library = ? AND version = ? AND "
      "problem = ? AND cache_state = ?"
      " ORDER BY row = current DESC, revision DESC",
      {key.model, key.library, key.version, key.problem, int64_t{key.cache_state}},
      [&](const sqlite::Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(v1::TuningResult result, tables::ResultAt(row, 0, store_.clustered()));
        history.push_back({std::move(result), row.Integer(5)});
        return absl::OkStatus();
      }));
  return history;
}

absl::StatusOr<ResultKey> Snapshot::KeyOfId(const std::string& prefix) {
  std::set<ResultKey> keys;
  RETURN_IF_ERROR(
      connection_.Run("SELECT DISTINCT problem, model, library, version, cache_state FROM results "
                      "r JOIN answers a ON a.id = r.answer"
                      " WHERE r.id >= ?1 AND r.id < ?1 || 'g' LIMIT 2",
                      {prefix}, [&](const sqlite::Row& row) {
                        keys.insert(KeyAt(row));
                        return absl::OkStatus();
                      }));
  if (keys.empty())
    return absl::NotFoundError(absl::StrCat("no answer has the id ", Quoted(prefix)));
  if (keys.size() > 1)
    return Invalid("several ids start with ", Quoted(prefix), "; --json list shows them whole");
  return *keys.begin();
}

absl::StatusOr<int64_t> Snapshot::CountAnswers() {
  return connection_.Integer("SELECT sum(answers) FROM devices");
}

absl::StatusOr<int64_t> Snapshot::CountUnshared() {
  return connection_.Integer(
      "SELECT (SELECT count(*) FROM results WHERE standing = 0) +"
      " (SELECT count(*) FROM results WHERE standing = 3)");
}

absl::StatusOr<int64_t> Snapshot::CountLosses() {
  return connection_.Integer("SELECT count(*) FROM losses");
}

absl::StatusOr<int64_t> Snapshot::CountOlder(const v1::Pruned& pruned) {
  if (pruned.kind() == v1::Pruned::MODELS) {
    return connection_.Integer(
        "SELECT count(*) FROM notes WHERE subject GLOB 'model|*' AND rank <= ?",
        {pruned.through()});
  }
  return connection_.Integer(
      pruned.kind() == v1::Pruned::BUILDS
          ? "SELECT count(*) FROM build_replies WHERE replied_at <= ?"
          : "SELECT count(*) FROM notes WHERE subject GLOB 'report|*' AND made_at <= ?",
      {pruned.through()});
}

}  // namespace autotune
