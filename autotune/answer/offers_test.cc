#include "autotune/answer/offers.h"

#include "autotune/frameworks/torch/offers.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

class Offers : public ::testing::Test {
 protected:
  // In order of preference. `candidate` is more of v1::Candidate's fields.
  v1::Measurement& Keep(int id, double time_us, const std::string& candidate = "") {
    v1::Measurement& kept = *result.add_kept();
    *kept.mutable_candidate() = Proto<v1::Candidate>(candidate);
    kept.mutable_candidate()->mutable_algorithm()->set_algo_id(id);
    kept.mutable_candidate()->set_alignment_bytes(16);
    kept.set_time_us(time_us);
    kept.set_samples(50);
    kept.set_other_calls(v1::Measurement::ALL_RIGHT);
    return kept;
  }
  void TimePlainCall(v1::PlainCall::Route route, double time_us) {
    v1::PlainCall& plain = *result.add_plain_calls();
    plain.set_route(route);
    plain.set_time_us(time_us);
    plain.set_samples(50);
  }

  std::vector<v1::Offer> For(const std::string& fields) {
    const Problem problem = ProblemOf(fields);
    *result.mutable_problem() = problem.proto();
    *result.mutable_device() = Proto<v1::Device>("name: 'GPU' compute_capability: 90");
    result.mutable_library()->set_name(problem.is_matmul() ? kCublasLt : kCudnn);
    result.mutable_library()->set_version("99.0.0");
    const ScopedProblem scoped = Must(ScopedProblemOf(result));
    return call || !problem.is_matmul()
               ? OffersFor(scoped, result, call.value_or(v1::ProgramCall()), terms.constraints,
                           rules)
               : TunableOpOffers(scoped, result, terms, rules);
  }
  // The ids of the offers, or why there is none.
  std::string Of(const std::string& fields = "m=8 n=8 k=64 dtype=bf16") {
    std::string text;
    for (const v1::Offer& offer : For(fields)) {
      absl::StrAppend(
          &text, text.empty() ? "" : " ",
          offer.has_algorithm() ? absl::StrCat(offer.algorithm().algo_id()) : offer.left_out());
    }
    return text;
  }
  std::string OfConvolution() { return Of("n=1 c=8 k=8 h=4 r=3"); }

  v1::TuningResult result;
  // Without it, a matmul's offers are those for TunableOp.
  std::optional<v1::ProgramCall> call;
  TunableOpTerms terms;
  RuleSet rules;
};

TEST_F(Offers, AMatmulMustBeatPyTorchsOwnRouteAndNotJustTheHeuristic) {
  Keep(1, 10);
  Keep(2, 14, "heuristic_rank: 0");
  EXPECT_THAT(Of(), HasSubstr("was not timed"));
  TimePlainCall(v1::PlainCall::CUBLAS, 10.01);
  EXPECT_EQ(Of(), "nothing beats the program's own call");
  result.mutable_plain_calls(0)->set_time_us(12);
  EXPECT_EQ(Of(), "1");
  EXPECT_EQ(For("m=8 n=8 k=64").at(0).default_time_us(), 12);
}

TEST_F(Offers, AMatmulFitsTheWorkspaceThatPyTorchHas) {
  Keep(1, 8, "algorithm { workspace_size { value: 1048577 } }");
  Keep(2, 9, "algorithm { workspace_size { value: 1048576 } }");
  TimePlainCall(v1::PlainCall::CUBLAS, 12);
  EXPECT_EQ(Of(), "2");
  terms.constraints.set_max_workspace_bytes(32 << 20);
  EXPECT_EQ(Of(), "1");
  terms.constraints.set_max_workspace_bytes(1024);
  EXPECT_THAT(Of(), HasSubstr("needs 1.0 MiB of workspace"));
}

TEST_F(Offers, WithMoreWorkspaceTheHeuristicIsAStrongerRival) {
  Keep(1, 8, "algorithm { workspace_size { value: 2000000 } } heuristic_rank: 0");
  Keep(2, 9);
  TimePlainCall(v1::PlainCall::CUBLASLT, 12);
  EXPECT_EQ(Of("m=8 n=8 k=64 epilogue=bias"), "2");
  terms.constraints.set_max_workspace_bytes(32 << 20);
  EXPECT_THAT(Of("m=8 n=8 k=64 epilogue=bias"), HasSubstr("nothing beats"));
}

TEST_F(Offers, WhereAFailedEntryComputesNothingOnlyOneThatCannotFailIsOffered) {
  Keep(1, 7).set_other_calls(v1::Measurement::SOME_WRONG);
  Keep(2, 8).set_other_calls(v1::Measurement::SOME_REFUSED);
  Keep(3, 9);
  Keep(4, 10).mutable_candidate()->set_alignment_bytes(2);
  TimePlainCall(v1::PlainCall::CUBLAS, 12);
  EXPECT_EQ(Of(), "2");
  terms.torch = {2, 14};
  EXPECT_EQ(Of(), "4");
  terms.alignment_bytes = 16;
  EXPECT_EQ(Of(), "3");
}

TEST_F(Offers, TheCommonestCallDecidesAKeyEvenWithNoAlgorithm) {
  terms.torch = {2, 15};
  Keep(1, 8);
  TimePlainCall(v1::PlainCall::CUBLASLT, 12);
  std::vector<v1::Offer> offers = For("m=8 n=8 k=64 epilogue=bias_gelu");
  offers.push_back(For("m=8 n=8 k=64 epilogue=bias alignment=16").at(0));
  result.mutable_plain_calls(0)->set_time_us(8);
  offers.push_back(For("m=8 n=8 k=64 epilogue=bias").at(0));
  SettleSharedKeys(offers);
  ASSERT_EQ(offers.size(), 1);
  EXPECT_FALSE(offers[0].has_algorithm());
}

TEST_F(Offers, ARunningProgramGetsWhatFitsItsCallAndSavesMoreThanServingCosts) {
  Keep(9, 0.5, "transform: true");
  Keep(1, 1, "algorithm { workspace_size { value: 4096 } }");
  Keep(2, 1.5, "reduced_precision: true algorithm { tuning_knobs { key: 3 value: 4 } }");
  Keep(3, 1.92).set_other_calls(v1::Measurement::SOME_WRONG);
  TimePlainCall(v1::PlainCall::CUBLAS, 2);
  call = Proto<v1::ProgramCall>("workspace_bytes: 4096 reduction_mask: 7");
  EXPECT_EQ(Of(), "1");
  call->set_workspace_bytes(0);
  EXPECT_EQ(Of(), "2");
  call->set_reduction_mask(2);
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
  call->set_workspace_bytes(0);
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
  terms.constraints.set_max_workspace_bytes(0);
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
