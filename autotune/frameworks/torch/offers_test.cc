#include "autotune/frameworks/torch/offers.h"

#include "tests/support/offers.h"

namespace autotune::torch {
namespace {

class TunableOpOffersTest : public OffersFixture {
 protected:
  std::vector<v1::Offer> OffersOf(const ScopedProblem& scoped) override {
    return TunableOpOffers(scoped, result, terms, rules);
  }

  TunableOpTerms terms;
};

TEST_F(TunableOpOffersTest, AMatmulMustBeatPyTorchsOwnRouteAndNotJustTheHeuristic) {
  Keep(1, 10);
  Keep(2, 14, "heuristic_rank: 0");
  EXPECT_THAT(Of(), HasSubstr("was not timed"));
  TimePlainCall(v1::PlainCall::CUBLAS, 10.01);
  EXPECT_EQ(Of(), "nothing beats the program's own call");
  result.mutable_plain_calls(0)->set_time_us(12);
  EXPECT_EQ(Of(), "1");
  EXPECT_EQ(For("m=8 n=8 k=64").at(0).default_time_us(), 12);
}

TEST_F(TunableOpOffersTest, AMatmulFitsTheWorkspaceThatPyTorchHas) {
  Keep(1, 8, "algorithm { workspace_size { value: 1048577 } }");
  Keep(2, 9, "algorithm { workspace_size { value: 1048576 } }");
  TimePlainCall(v1::PlainCall::CUBLAS, 12);
  EXPECT_EQ(Of(), "2");
  terms.constraints.set_max_workspace_bytes(32 << 20);
  EXPECT_EQ(Of(), "1");
  terms.constraints.set_max_workspace_bytes(1024);
  EXPECT_THAT(Of(), HasSubstr("needs 1.0 MiB of workspace"));
}

TEST_F(TunableOpOffersTest, WithMoreWorkspaceTheHeuristicIsAStrongerRival) {
  Keep(1, 8, "algorithm { workspace_size { value: 2000000 } } heuristic_rank: 0");
  Keep(2, 9);
  TimePlainCall(v1::PlainCall::CUBLASLT, 12);
  EXPECT_EQ(Of("m=8 n=8 k=64 epilogue=bias"), "2");
  terms.constraints.set_max_workspace_bytes(32 << 20);
  EXPECT_THAT(Of("m=8 n=8 k=64 epilogue=bias"), HasSubstr("nothing beats"));
}

TEST_F(TunableOpOffersTest, WhereAFailedEntryComputesNothingOnlyOneThatCannotFailIsOffered) {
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

TEST_F(TunableOpOffersTest, TheCommonestCallDecidesAKeyEvenWithNoAlgorithm) {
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

}  // namespace
}  // namespace autotune::torch
