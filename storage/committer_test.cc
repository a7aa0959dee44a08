// Which record stands: one suite for a store alone and for a cluster.
#include "storage/committer.h"

#include "autotune/records/records.h"
#include "bench/made_up.h"
#include "tests/support/database.h"

namespace autotune {
namespace {

class EachCommitter : public WithAndWithoutCluster {
 protected:
  std::vector<v1::Record> Commit(std::vector<v1::Record> records) {
    Must(Committer(*store, link).Commit(records));
    EXPECT_EQ(link.up(), GetParam());
    // The store would give the same outcome if the cluster had refused the statements.
    for (const v1::Record& record : records) EXPECT_FALSE(record.result().provisional());
    return records;
  }

  static v1::Record After(const v1::Record& earlier) {
    v1::Record record = MadeUpResult(0);
    record.mutable_result()->set_replaces(earlier.result().id());
    return record;
  }

  static v1::Record Denial(int64_t at_unix_us, const std::string& why) {
    return Proto<v1::Record>(absl::StrCat(
        "rule { kind: DENY model: 'm' library { name: 'cudnn' version: '9.0.0' } algorithm {} "
        "who: 'w' why: '",
        why, "' at_unix_us: ", at_unix_us, " }"));
  }

  v1::Record Pruning(int64_t through) const {
    const ResultKey key = ResultKey::Of(first.result());
    v1::Record record;
    v1::Pruned& pruned = *record.mutable_pruned();
    pruned.set_through(through);
    pruned.set_problem(key.problem);
    pruned.set_model(key.model);
    *pruned.mutable_library() = first.result().library();
    return record;
  }

  const v1::Record first = MadeUpResult(0);
};
INSTANTIATE_TEST_SUITE_P(Form, EachCommitter, ::testing::Bool(), WithAndWithoutCluster::Name);

TEST_P(EachCommitter, AResultStandsOnlyIfItReplacesTheOneThatDoes) {
  const v1::Record second = After(first);
  const std::vector<v1::Record> standing = Commit({first, MadeUpResult(0), second, After(first)});
  EXPECT_EQ(standing[1].result().id(), first.result().id());
  EXPECT_EQ(standing[2].result().revision(), 2);
  EXPECT_EQ(standing[3].result().id(), second.result().id());
  EXPECT_EQ(Commit({first})[0].result().id(), second.result().id());
  EXPECT_EQ(Commit({After(second)})[0].result().revision(), 3);
}

TEST_P(EachCommitter, RevisionsGoOnPastAPruning) {
  const v1::Record fresh = MadeUpResult(0);
  Commit({first});
  const v1::TuningResult standing = Commit({Pruning(1), fresh})[1].result();
  EXPECT_EQ(standing.id(), fresh.result().id());
  EXPECT_EQ(standing.revision(), 2);
  Commit({Pruning(2)});
  EXPECT_EQ(Commit({MadeUpResult(0)})[0].result().revision(), 3);
}

TEST_P(EachCommitter, TheLaterRuleStandsAndAtOneTimeTheFirst) {
  EXPECT_EQ(Commit({Denial(5, "a"), Denial(7, "b"), Denial(6, "c")})[2].rule().why(), "b");
  EXPECT_EQ(Commit({Denial(7, "d")})[0].rule().why(), "b");
  EXPECT_EQ(Commit({Denial(8, "e")})[0].rule().why(), "e");
}

TEST_P(EachCommitter, TheFirstReportStandsUntilItIsPruned) {
  const auto report = [](int at_unix_s) {
    return Proto<v1::Record>(absl::StrCat(
        "foreign { kind: 'any' scope: 'd' key: 'h' value: 'v' reported_at_unix_s: ", at_unix_s,
        " }"));
  };
  EXPECT_EQ(Commit({report(10), report(20)})[1].foreign().reported_at_unix_s(), 10);
  const auto pruning = Proto<v1::Record>("pruned { kind: REPORTS through: 15 }");
  EXPECT_EQ(Commit({pruning, report(20)})[1].foreign().reported_at_unix_s(), 20);
}

}  // namespace
}  // namespace autotune
