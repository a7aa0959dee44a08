// stand_in.cc describes the algorithms that these tests see.
#include "autotune/cublaslt/operation.h"

#include <map>
#include <set>

#include "autotune/problem/algorithm.h"
#include "tests/support/candidates.h"

namespace autotune::cublaslt {
namespace {

std::unique_ptr<Operation> OpenMatmul(const std::string& fields) {
  return Must(OpenOperation(ProblemOf(fields).matmul(), {.compute_capability = 90}));
}

std::map<int64_t, int> CountsById(const std::string& fields) {
  std::map<int64_t, int> counts;
  std::set<std::string> keys;
  for (const v1::Candidate& candidate : ListAll(*OpenMatmul(fields), {.threads = 2})) {
    ++counts[candidate.algorithm().algo_id()];
    EXPECT_TRUE(keys.insert(AlgorithmKey(candidate.algorithm())).second);
  }
  return counts;
}

TEST(LtOperation, PositionsAreThoseThatXlaCounts) {
  const std::vector<v1::Candidate> quick = ListAll(*OpenMatmul("m=8 n=8 k=64"), {v1::EFFORT_QUICK});
  ASSERT_EQ(quick.size(), 2);
  EXPECT_EQ(WorkspaceBytes(quick[0]), 1024);
  EXPECT_EQ(quick[1].heuristic_rank(), 1);
  EXPECT_EQ(quick[1].xla_position().index(), 1);
  EXPECT_EQ(quick[1].xla_position().workspace_limit_bytes(), 32 << 20);
  EXPECT_FALSE(ListAll(*OpenMatmul("m=8 n=8 k=64 alignment=16")).at(0).has_xla_position());
}

// Id 0: 2 tiles x 2 swizzles x (unsplit + splits 2, 3, 4 x 2 schemes), and its own suggestion with
// both swizzles. Id 1: 3 options x 2 clusters.
TEST(LtOperation, TheSweepFindsTheWholeSpace) {
  EXPECT_EQ(CountsById("m=8 n=8 k=64 tf32=1"), (std::map<int64_t, int>{{0, 30}, {1, 6}, {2, 1}}));
}

TEST(LtOperation, TheSweepHeedsAlignmentAndStrictF32) {
  EXPECT_EQ(CountsById("m=8 n=8 k=64 alignment=8"), (std::map<int64_t, int>{{0, 30}}));
}

TEST(LtOperation, ReducingInANarrowOutputTypeIsReducedPrecision) {
  for (const char* type : {"bf16", "f32"}) {
    for (const v1::Candidate& candidate :
         ListAll(*OpenMatmul(std::string("m=8 n=8 k=64 dtype=") + type))) {
      const bool in_output_type =
          KnobOr(candidate.algorithm(), kLtReduction, 0) == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
      EXPECT_EQ(candidate.reduced_precision(), in_output_type && type[0] == 'b');
    }
  }
}

TEST(LtOperation, ADeadlineEndsTheSweepButNotTheHeuristics) {
  size_t found = 0;
  EXPECT_FALSE(
      Must(OpenMatmul("m=8 n=8 k=64")->List({.deadline = absl::Now()}, [&](const auto& some) {
        found += some.size();
      })));
  EXPECT_EQ(found, 2);
}

TEST(LtOperation, AColumnMajorBlasComputesTheRowMajorProduct) {
  // [1 2 3; 4 5 6] x [1 0; 0 1; 1 1] + [10 20], with each operand stored either way.
  const std::array<std::array<float, 6>, 2> a = {{{1, 2, 3, 4, 5, 6}, {1, 4, 2, 5, 3, 6}}};
  const std::array<std::array<float, 6>, 2> b = {{{1, 0, 0, 1, 1, 1}, {1, 0, 1, 0, 1, 1}}};
  for (int form = 0; form < 4; ++form) {
    auto lhs = a[form % 2];
    auto rhs = b[form / 2];
    std::array<float, 2> bias = {10, 20};
    std::array<float, 4> d{};
    Buffers buffers;
    buffers.tensors[kLhs] = rhs.data();
    buffers.tensors[kRhs] = lhs.data();
    buffers.tensors[kBias] = bias.data();
    buffers.tensors[kOut] = d.data();
    const auto operation = OpenMatmul(
        absl::StrCat("m=2 n=2 k=3 epilogue=bias trans_a=", form % 2, " trans_b=", form / 2));
    Must(Must(operation->Build(MakeAlgorithm(0, {}, 0)))->Launch(buffers));
    EXPECT_THAT(d, ElementsAre(14, 25, 20, 31)) << form;
  }
}

TEST(LtOperation, TheBlasAgreesWithTheCheckerOnEveryF32Form) {
  for (const Problem& form : Forms(ProblemKind::kMatmul)) {
    if (form.matmul().a().type() != v1::F32 || form.matmul().epilogue() > v1::Matmul::BIAS)
      continue;
    const auto operation = Must(OpenOperation(form.matmul(), {}));
    EXPECT_EQ(FaultOf(form, *operation, ListAll(*operation, {v1::EFFORT_QUICK}).at(0)), "")
        << form.name();
  }
}

}  // namespace
}  // namespace autotune::cublaslt
