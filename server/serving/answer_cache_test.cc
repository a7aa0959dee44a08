#include "server/serving/answer_cache.h"

#include <thread>

#include "bench/made_up.h"
#include "server/admin/prune.h"
#include "server/admin/rules.h"
#include "tests/support/rig.h"

namespace autotune {
namespace {

class AnswerCacheTest : public ::testing::Test, protected Rig {
 protected:
  AnswerCacheTest() { Write(1, 100); }

  v1::Answer Lookup(int index, const std::string& terms = "") {
    return LookupAll({index}, terms).answers(0);
  }

  v1::LookupResponse LookupAll(const std::vector<int>& indices, const std::string& terms = "") {
    auto request = Proto<v1::LookupRequest>(terms);
    for (const int index : indices) *request.add_problems() = MadeUpProblem(index);
    const std::string bytes = request.SerializeAsString();
    v1::LookupResponse response;
    EXPECT_TRUE(response.ParseFromString(Must(cache.Lookup(Must(EncodedLookup::Split(bytes))))));
    return response;
  }

  void Write(int index, double time_us) {
    v1::Record record = MadeUpResult(index, time_us);
    if (const auto current = Must(store->Current(ResultKey::Of(record.result())))) {
      record.mutable_result()->set_replaces(current->result.id());
    }
    Must(committer.Commit(record));
  }

  AnswerCache cache{answerer, *store, monitor};
};

TEST_F(AnswerCacheTest, AHitReadsNoTable) {
  EXPECT_EQ(Lookup(1).time_us(), 100);
  Must(store->database().Write(
      [](sqlite::Connection& connection) { return connection.Run("DROP TABLE results"); }));
  EXPECT_EQ(Lookup(1).time_us(), 100);
  EXPECT_EQ(monitor.Counts().hits(), 2);
}

TEST_F(AnswerCacheTest, HitsAndMissesKeepTheirPlaces) {
  for (const int index : {2, 3, 4, 5}) Write(index, 100 * index);
  LookupAll({2, 5});
  const v1::LookupResponse response = LookupAll({1, 2, 3, 4, 5, 2});
  std::vector<double> times_us;
  for (const v1::Answer& answer : response.answers()) times_us.push_back(answer.time_us());
  EXPECT_THAT(times_us, ElementsAre(100, 200, 300, 400, 500, 200));
}

TEST_F(AnswerCacheTest, EveryKindOfChangeShowsAtOnce) {
  EXPECT_EQ(Lookup(3).source(), v1::SOURCE_MISSING);
  Write(3, 50);
  EXPECT_EQ(Lookup(3).algorithm().algo_id(), 1);
  EXPECT_FALSE(Lookup(3, "constraints { max_workspace_bytes: 0 }").has_algorithm());
  Must(SetRule(*store, committer, fleet,
               Proto<v1::SetRuleRequest>(
                   "kind: DENY algorithm { algo_id: 1 } any_knobs: true who: 'a' why: 'b'")));
  EXPECT_EQ(Lookup(3).algorithm().algo_id(), 2);
  Must(Prune(*store, committer, Proto<v1::PruneRequest>("answers { text: 'n=2 ' }")));
  EXPECT_EQ(Lookup(3).source(), v1::SOURCE_MISSING);
  EXPECT_EQ(Lookup(1).source(), v1::SOURCE_STORED);
}

TEST_F(AnswerCacheTest, NoReaderSeesLessThanWhatWasAcknowledged) {
  std::atomic<int> acknowledged = 100;
  std::vector<std::jthread> readers(3);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const int least = acknowledged;
        ASSERT_GE(Lookup(1).time_us(), least);
      }
    });
  }
  for (int time_us = 101; time_us <= 200; ++time_us) {
    Write(1, time_us);
    acknowledged = time_us;
  }
  EXPECT_EQ(Lookup(1).revision(), 101);
}

}  // namespace
}  // namespace autotune
