#include "storage/postgres/cluster_uses.h"

#include "autotune/base/status.h"
#include "storage/postgres/cluster_schema.h"

namespace autotune::cluster {

// The lock makes changes visible in the order of their numbers.
absl::Status ShareUses(postgres::Connection& connection, const std::vector<Uses>& uses,
                       Merge merge) {
  if (uses.empty()) return absl::OkStatus();
  std::vector<std::string> models;
  std::vector<std::string> libraries;
  std::vector<std::string> versions;
  std::vector<std::string> problems;
  std::vector<int64_t> cache_states;
  std::vector<int64_t> counts;
  std::vector<int64_t> times;
  for (const Uses& each : uses) {
    models.push_back(each.key.model);
    libraries.push_back(each.key.library);
    versions.push_back(each.key.version);
    problems.push_back(each.key.problem);
    cache_states.push_back(each.key.cache_state);
    counts.push_back(each.count);
    times.push_back(each.last_unix_s);
  }
  return connection
      .Run({Take(Lock::kUses),
            {R"sql(
    INSERT INTO autotuned_uses AS old (model, library, version, problem, cache_state, count, last)
    SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7)
    ON CONFLICT (model, library, version, problem, cache_state) DO UPDATE SET
      count = CASE WHEN $8 = 1 THEN old.count + excluded.count ELSE greatest(old.count, excluded.count) END,
      last = greatest(old.last, excluded.last), seq = excluded.seq
    WHERE $8 = 1 OR excluded.count > old.count OR excluded.last > old.last)sql",
             {models, libraries, versions, problems, cache_states, counts, times,
              int64_t{merge == Merge::kAdd}}}})
      .status();
}

absl::StatusOr<std::vector<Uses>> ChangedUses(postgres::Connection& connection, int64_t& cursor,
                                              int64_t limit) {
  ASSIGN_OR_RETURN(
      const postgres::Rows rows,
      connection.Query({{"SELECT problem, model, library, version, cache_state, count, last, seq"
                         " FROM autotuned_uses WHERE seq > $1 ORDER BY seq LIMIT $2",
                         {cursor, limit}}}));
  std::vector<Uses> uses;
  for (const postgres::Row& row : rows) {
    uses.push_back({{row.Bytes(0), row.Bytes(1), row.Bytes(2), row.Bytes(3),
                     static_cast<v1::CacheState>(row.Integer(4))},
                    row.Integer(5),
                    row.Integer(6)});
    cursor = row.Integer(7);
  }
  return uses;
}

}  // namespace autotune::cluster
