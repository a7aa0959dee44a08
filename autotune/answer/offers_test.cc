#include "tests/support/offers.h"

namespace autotune {
namespace {

class Offers : public OffersFixture {
 protected:
  std::vector<v1::Offer> OffersOf(const ScopedProblem& scoped) override {
    return OffersFor(scoped, result, call, constraints, rules);
  }

  v1::ProgramCall call;
  v1::Constraints constraints;
};

TEST_F(Offers, ARunningProgramGetsWhatFitsItsCallAndSavesMoreThanServingCosts) {
  Keep(9, 0.5, "transform: true");
  Keep(1, 1, "algorithm { workspace_size { value: 4096 } }");
  Keep(2, 1.5, "reduced_precision: true algorithm { tuning_knobs { key: 3 value: 4 } }");
  Keep(3, 1.92).set_other_calls(v1::Measurement::SOME_WRONG);
  TimePlainCall(v1::PlainCall::CUBLAS, 2);
  call = Proto<v1::ProgramCall>("workspace_bytes: 4096 reduction_mask: 7");
  EXPECT_EQ(Of(), "1");
  call.set_workspace_bytes(0);
  EXPECT_EQ(Of(), "2");
  call.set_reduction_mask(2);
  EXPECT_TRUE(For("m=8 n=8 k=64").at(0).default_is_best());
  result.mutable_plain_calls(0)->set_time_us(2.03);
  EXPECT_EQ(Of(), "3");
}

TEST_F(Offers, ACallToCublasLtIsComparedWithTheFirstSuggestionThatItAllows) {
  Keep(1, 8, "algorithm { workspace_size { value: 4096 } } heuristic_rank: 0");
  Keep(2, 9);
  Keep(3, 14, "heuristic_rank: 1");
  call = Proto<v1::ProgramCall>("route: CUBLASLT workspace_bytes: 4096 reduction_mask: 7");
  EXPECT_THAT(Of(), HasSubstr("nothing beats"));
  call.set_workspace_bytes(0);
  EXPECT_EQ(Of(), "2");
  EXPECT_EQ(For("m=8 n=8 k=64").at(0).default_time_us(), 14);
}

TEST_F(Offers, AProgramThatTimesTheSuggestionsGainsOnlyOverTheFastestOfThem) {
  Keep(1, 5);
  Keep(2, 6, "heuristic_rank: 4");
  Keep(3, 12, "heuristic_rank: 0");
  call = Proto<v1::ProgramCall>("times_suggestions: true");
  EXPECT_EQ(For("n=1 c=8 k=8 h=4 r=3").at(0).default_time_us(), 5);
  result.mutable_coverage()->set_kept_fastest_suggestion(true);
  EXPECT_EQ(For("n=1 c=8 k=8 h=4 r=3").at(0).default_time_us(), 6);
}

TEST_F(Offers, AProgramThatTimesTheSuggestionsMayHaveAnyOfThem) {
  Keep(1, 5, "transform: true heuristic_rank: 2");
  Keep(2, 8);
  Keep(3, 12, "heuristic_rank: 0");
  EXPECT_EQ(OfConvolution(), "2");
  call = Proto<v1::ProgramCall>("times_suggestions: true");
  EXPECT_EQ(OfConvolution(), "1");
}

TEST_F(Offers, AConvolutionIsNoLooserThanCudnnsFirstPick) {
  Keep(1, 5, "nondeterministic: true");
  Keep(2, 6, "reduced_precision: true");
  Keep(3, 7, "runtime_compiled: true");
  Keep(4, 8, "algorithm { workspace_size { value: 300000000 } }");
  Keep(5, 9);
  Keep(6, 12, "heuristic_rank: 0");
  EXPECT_EQ(OfConvolution(), "5");
}

TEST_F(Offers, ANondeterministicConvolutionIsFollowedByOneForProgramsThatRefuseIt) {
  Keep(1, 5, "nondeterministic: true heuristic_rank: 0");
  Keep(2, 8);
  Keep(3, 12, "heuristic_rank: 1");
  // Without the first, a program that accepts it would get a slower one than by itself.
  EXPECT_EQ(OfConvolution(), "1 2");
  EXPECT_EQ(For("n=1 c=8 k=8 h=4 r=3").at(1).default_time_us(), 12);
  call = Proto<v1::ProgramCall>("deterministic: true");
  EXPECT_EQ(OfConvolution(), "2");
}

TEST_F(Offers, AWorkspaceLimitNeverMakesAConvolutionSlower) {
  Keep(1, 5, "heuristic_rank: 0 algorithm { workspace_size { value: 9000 } }");
  Keep(2, 8, "heuristic_rank: 1");
  constraints.set_max_workspace_bytes(0);
  EXPECT_THAT(OfConvolution(), HasSubstr("nothing within the limits"));
}

TEST_F(Offers, PinsAndDenialsHold) {
  Keep(1, 5);
  Keep(2, 6);
  const v1::Measurement slowest = Keep(3, 12, "heuristic_rank: 0");
  EXPECT_EQ(OfConvolution(), "1");
  v1::Rule rule = Proto<v1::Rule>("kind: DENY algorithm { algo_id: 1 } at_unix_us: 1");
  rule.set_model(ModelOf(result.device()));
  rule.set_problem(result.problem().key());
  *rule.mutable_library() = result.library();
  rules.Apply(rule);
  EXPECT_EQ(OfConvolution(), "2");
  rule.set_kind(v1::Rule::PIN);
  *rule.mutable_measurement() = slowest;
  *rule.mutable_algorithm() = slowest.candidate().algorithm();
  rules.Apply(rule);
  EXPECT_EQ(OfConvolution(), "3");
}

}  // namespace
}  // namespace autotune
