#include "autotune/answer/answers.h"

#include "tests/support/testing.h"

namespace autotune {
namespace {

class AnswersTest : public ::testing::Test {
 protected:
  void Add(const std::string& text) {
    auto rule = Proto<v1::Rule>(
        "model: 'H100' library { name: 'cublaslt' version: '13.1.0' } at_unix_us: 1");
    rule.MergeFrom(Proto<v1::Rule>(text));
    rules.Apply(rule);
  }
  v1::Answer Answer(const std::string& constraints = "") const {
    return AnswerFrom(scoped, result, Proto<v1::Constraints>(constraints), rules,
                      v1::SOURCE_STORED);
  }
  int64_t Served(const std::string& constraints = "") const {
    return Answer(constraints).algorithm().algo_id();
  }

  Problem problem = ProblemOf("m=1 n=8 k=11528 dtype=f16");
  ScopedProblem scoped{
      problem,
      {{problem.key(), "H100", "cublaslt", "13.1.0"},
       Proto<v1::Device>(
           "compute_capability: 90 libraries { name: 'cublaslt' version: '13.1.0' }")}};
  v1::TuningResult result = Proto<v1::TuningResult>(R"(
    kept { time_us: 5 samples: 50 candidate { algorithm { algo_id: 66 tuning_knobs { key: 2 value: 9 } } } }
    kept { time_us: 10 samples: 50 candidate { algorithm { algo_id: 1 tuning_knobs { key: 1 value: 7 } } } }
    kept { time_us: 20 samples: 50 candidate { algorithm { algo_id: 2 } heuristic_rank: 0 } })");
  RuleSet rules;
};

TEST_F(AnswersTest, AStoredWinnerThatIsKnownToBeBadIsPassedOver) {
  EXPECT_EQ(Served(), 1);
  EXPECT_EQ(Answer().default_time_us(), 20);
}

TEST_F(AnswersTest, AFirstPickThatTheConstraintsBarIsStillShown) {
  result.MergeFrom(Proto<v1::TuningResult>(R"(
    kept { time_us: 8 samples: 50 candidate {
      algorithm { algo_id: 4 } heuristic_rank: 0 reduced_precision: true xla_position {} } })"));
  result.mutable_kept(2)->mutable_candidate()->set_heuristic_rank(1);
  EXPECT_EQ(Answer().time_us(), 10);
  EXPECT_EQ(Answer().default_time_us(), 20);
  EXPECT_EQ(Answer().first_pick_time_us(), 8);
  EXPECT_THAT(Answer("within_xla_list: true").error(), HasSubstr("allowing reduced precision"));
}

TEST_F(AnswersTest, ADenialHoldsWithinItsScopeUntilItIsLifted) {
  Add("kind: DENY algorithm { algo_id: 1 }");
  Add("kind: DENY algorithm { algo_id: 1 } any_knobs: true problem: 'another'");
  Add("kind: DENY algorithm { algo_id: 1 } any_knobs: true library { version: '13.2.0' }");
  EXPECT_EQ(Served(), 1);
  Add("kind: DENY algorithm { algo_id: 1 } any_knobs: true");
  EXPECT_EQ(Served(), 2);
  Add("kind: DENY algorithm { algo_id: 1 } any_knobs: true lifted: true at_unix_us: 3");
  Add("kind: DENY algorithm { algo_id: 1 } any_knobs: true at_unix_us: 2");
  EXPECT_EQ(Served(), 1);
}

TEST_F(AnswersTest, APinYieldsToConstraintsAndDenials) {
  Add("kind: PIN problem: '" + problem.key() +
      "' measurement { time_us: 30 candidate { algorithm { algo_id: 3 workspace_size { value: 9 } "
      "} } }");
  EXPECT_EQ(Served(), 3);
  EXPECT_EQ(Answer().source(), v1::SOURCE_PINNED);
  EXPECT_EQ(Served("max_workspace_bytes: 0"), 1);
  Add("kind: DENY algorithm { algo_id: 3 }");
  EXPECT_EQ(Served(), 1);
}

}  // namespace
}  // namespace autotune
