#include "autotune/records/revision.h"

#include "autotune/answer/choose.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

constexpr const char* kQuickResult = R"(
  kept { candidate { algorithm { algo_id: 1 } } } kept { candidate { algorithm { algo_id: 2 } } }
  coverage { effort: EFFORT_QUICK budget_s: 60 measured: 9 })";
constexpr const char* kTinySweep = R"(
  kept { candidate { algorithm { algo_id: 3 } } } coverage { budget_s: 1 measured: 1 cut_short: true })";

v1::TuningResult AfterTinySweep(const std::string& failures) {
  return NextRevision(Proto<v1::TuningResult>(kQuickResult),
                      Proto<v1::TuningResult>(kTinySweep + failures), false);
}

int64_t FirstId(const v1::TuningResult& result) {
  return result.kept(0).candidate().algorithm().algo_id();
}

TEST(NextRevision, ASmallerSearchKeepsTheStoredWinnerUnlessItCaughtItOut) {
  EXPECT_EQ(FirstId(AfterTinySweep("")), 1);
  EXPECT_EQ(FirstId(AfterTinySweep("failures { kind: OUT_OF_MEMORY algorithm { algo_id: 1 } }")),
            1);
  EXPECT_EQ(FirstId(AfterTinySweep("failures { kind: WRONG_RESULT algorithm { algo_id: 1 } }")), 2);
  EXPECT_EQ(FirstId(AfterTinySweep("failures { kind: WRONG_RESULT algorithm { algo_id: 1 } }"
                                   "failures { kind: CRASHED algorithm { algo_id: 2 } }")),
            3);
}

TEST(NextRevision, AQuickSearchAndATinySweepDoNotUndoEachOther) {
  const v1::TuningResult both = AfterTinySweep("");
  EXPECT_FALSE(WantsFullerSearch(both, Proto<v1::SearchOptions>("effort: EFFORT_QUICK")));
  EXPECT_FALSE(WantsFullerSearch(both, Proto<v1::SearchOptions>("budget_s: 1")));
  EXPECT_TRUE(WantsFullerSearch(both, Proto<v1::SearchOptions>("budget_s: 2")));
}

TEST(Revision, GainsThatAreFarApartDisagree) {
  const auto result = [](int winner, double default_us) {
    return Proto<v1::TuningResult>(absl::StrCat(
        "kept { candidate { algorithm { algo_id: ", winner, " } } time_us: 100 samples: 20 }",
        "kept { candidate { heuristic_rank: 0 } samples: 20 time_us: ", default_us, " }"));
  };
  EXPECT_TRUE(GainsDisagree(result(1, 195), result(1, 324)));
  EXPECT_FALSE(GainsDisagree(result(1, 195), result(1, 240)));
  // A fuller search may well find a better winner.
  EXPECT_FALSE(GainsDisagree(result(1, 195), result(2, 324)));
}

}  // namespace
}  // namespace autotune
