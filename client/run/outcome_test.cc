#include "client/run/outcome.h"

#include "tests/support/testing.h"

namespace autotune::run {
namespace {

class RunOutcome : public ::testing::Test {
 protected:
  // Returns the call's counters. `offer` is more of v1::Offer's fields, and empty for a miss.
  preload::CallCounters::Row& See(const std::string& fields, const std::string& offer,
                                  const std::string& left_alone = "") {
    SeenCall call{
        Proto<v1::Target>("device: 'GPU' libraries { name: 'cublaslt' version: '13.1.0' }"),
        left_alone};
    if (!fields.empty()) call.readings.push_back({autotune::ProblemOf(fields)});
    if (!offer.empty()) {
      v1::Offer& added = *call.readings[0].list.add_offers() = Proto<v1::Offer>(offer);
      *added.mutable_problem() = call.readings[0].problem.proto();
      if (added.has_algorithm()) call.offers.emplace_back(0, 0);
    }
    calls.push_back(std::make_shared<SeenCall>(std::move(call)));
    return counters.rows.at(calls.size() - 1);
  }

  const TempFolder folder;
  preload::CallCounters& counters = *preload::CallCounters::Create(folder / "counters");
  SeenCalls calls;
};

TEST_F(RunOutcome, AccountsForEveryLaunchAndWeighsTheTimesByCount) {
  preload::CallCounters::Row& hit =
      See("m=8 n=64 k=32", "algorithm {} time_us: 5 default_time_us: 10");
  hit.by_offer[0] = 4;
  hit.by_library = 1;
  See("m=9 n=64 k=32", "default_is_best: true time_us: 20 default_time_us: 20").by_library = 1;
  See("m=7 n=64 k=32", "left_out: 'it is noisy' time_us: 9 default_time_us: 9").by_library = 3;
  See("m=2 n=64 k=32", "").by_library = 70;
  See("", "", "it is odd").by_library = 2;
  EXPECT_EQ(
      SummaryOf(OutcomeOf(counters, calls)),
      "81 calls seen, 4 answered, 1 where the default was best, 70 not tuned yet, 3 left alone "
      "since it is noisy, 2 left alone since it is odd, 1 left alone since the library or the "
      "program refused the answer; expected gain 1.50x in the tuned kernels (40.0 us in place "
      "of 60.0 us)");
}

TEST_F(RunOutcome, TheHeaviestMissComesFirstAndACallThatNeverRanIsLeftOut) {
  See("m=100 n=64 k=32", "").by_library = 1;
  See("m=2 n=64 k=32", "").by_library = 70;
  See("m=999 n=64 k=32", "");
  See("m=500 n=64 k=32", "", "it asks for determinism").by_library = 1;
  const Outcome outcome = OutcomeOf(counters, calls);
  ASSERT_EQ(outcome.asked.size(), 2);
  EXPECT_EQ(outcome.asked[0].problem.matmul().n(), 2);
  EXPECT_EQ(outcome.model.calls_size(), 3);
}

}  // namespace
}  // namespace autotune::run
