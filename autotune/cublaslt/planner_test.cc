// These run on the rehearsal card. tests/rehearsal/lt_ids.h describes its algorithms.
#include "autotune/cublaslt/planner.h"

#include <map>
#include <set>

#include "autotune/base/clock.h"
#include "autotune/cublaslt/algorithm.h"
#include "autotune/cublaslt/space.h"
#include "autotune/problem/algorithm.h"
#include "tests/support/brute_force.h"
#include "tests/support/candidates.h"
#include "tests/support/on_card.h"

namespace autotune::cublaslt {
namespace {

using ::testing::IsSupersetOf;
using ::testing::Key;

// 32 tiles of 128x128, and so a quarter of a wave.
constexpr const char* kMiddling = "m=512 n=1024 k=4096 trans_b=1 dtype=bf16 ";

class LtPlanner : public ::testing::Test {
 protected:
  std::unique_ptr<Planner> Open(const std::string& fields) {
    return Must(OpenPlanner(ProblemOf(fields).matmul(), {handle.get(), nullptr, 90}));
  }

  // It stops at `most`, or soon after.
  std::vector<v1::Candidate> Sweep(const std::string& fields, size_t most = SIZE_MAX) {
    std::vector<v1::Candidate> all;
    const std::stop_source stop;
    Must(Open(fields)->List({.stop = stop.get_token()}, [&](std::vector<v1::Candidate> some) {
      std::ranges::move(some, std::back_inserter(all));
      if (all.size() >= most) stop.request_stop();
    }));
    return all;
  }

  std::map<int64_t, int> CountsById(const std::string& fields) {
    std::map<int64_t, int> counts;
    for (const v1::Candidate& candidate : Sweep(fields)) ++counts[candidate.algorithm().algo_id()];
    return counts;
  }

  const Handle handle = Must(CreateHandle());
};

int64_t Knob(const v1::Candidate& candidate, LtKnob knob) {
  return KnobOr(candidate.algorithm(), knob, 0);
}

TEST_F(LtPlanner, PositionsAreThoseThatXlaCounts) {
  // Its first picks need workspace, so the lists under other limits add to them.
  const std::vector<v1::Candidate> quick =
      ListAll(*Open("m=32 n=256 k=16384 trans_b=1 dtype=bf16"), {v1::EFFORT_QUICK});
  ASSERT_GT(quick.size(), 8);
  for (int i = 0; i < 8; ++i) {
    EXPECT_EQ(quick[i].heuristic_rank(), i);
    EXPECT_EQ(quick[i].xla_position().index(), i);
    EXPECT_EQ(quick[i].xla_position().workspace_limit_bytes(), 32 << 20);
  }
  EXPECT_FALSE(quick[8].has_xla_position());
  EXPECT_FALSE(ListAll(*Open(std::string(kMiddling) + "alignment=16"), {v1::EFFORT_QUICK})
                   .at(0)
                   .has_xla_position());
}

TEST_F(LtPlanner, EveryKernelThatBruteForceFindsIsListedOnce) {
  // Nearly every tile is far larger than this result.
  const std::string tiny = "m=8 n=8 k=16 trans_b=1 dtype=bf16";
  std::map<int64_t, int> listed;
  std::set<std::string> keys;
  for (const v1::Candidate& candidate : Sweep(tiny)) {
    EXPECT_TRUE(keys.insert(AlgorithmKey(candidate.algorithm())).second);
    if (Knob(candidate, kLtSplitK) == 1 && Knob(candidate, kLtSwizzle) == 0) {
      ++listed[candidate.algorithm().algo_id()];
    }
  }
  const Descriptors descriptors = Must(Descriptors::Create(ProblemOf(tiny).matmul()));
  for (const int id : {0, 21, 41, 66}) {
    EXPECT_EQ(listed[id], Must(BruteForceCublasLt(handle.get(), descriptors, id)).kernels) << id;
  }
  EXPECT_EQ(listed[66], 249 * 8 * 8);
}

TEST_F(LtPlanner, NoIdIsDroppedForAFirstGuessThatIsInvalid) {
  const std::map<int64_t, int> counts = CountsById("m=1 n=64 k=32 trans_b=1 dtype=f16");
  EXPECT_THAT(counts, ElementsAre(Key(0), Key(11), Key(12), Key(13), Key(14), Key(16), Key(21),
                                  Key(23), Key(24), Key(41), Key(52), Key(56), Key(66)));
}

TEST_F(LtPlanner, TheSweepHeedsAlignmentAndStrictF32) {
  EXPECT_THAT(CountsById("m=8 n=8 k=64 tf32=1"), ElementsAre(Key(0), Key(31)));
  EXPECT_THAT(CountsById("m=8 n=8 k=64"), ElementsAre(Key(0)));
  EXPECT_THAT(CountsById("m=8 n=8 k=64 dtype=f16 alignment=8"),
              ElementsAre(Key(0), Key(23), Key(24)));
}

TEST_F(LtPlanner, EveryClusterOfALikelyKernelComesEarly) {
  const std::vector<v1::Candidate> all = Sweep(kMiddling, 30'000);
  const v1::Candidate& first = all.at(0);
  std::set<int64_t> clusters;
  for (const v1::Candidate& candidate : absl::MakeSpan(all).first(300)) {
    if (Knob(candidate, kLtTile) == Knob(first, kLtTile) && candidate.algorithm().algo_id() == 66)
      clusters.insert(Knob(candidate, kLtClusterShape));
  }
  EXPECT_EQ(clusters.size(), 8);
  // The kernels come before their many variants.
  EXPECT_GT(std::ranges::count_if(absl::MakeSpan(all).first(30'000),
                                  [](const v1::Candidate& c) { return Knob(c, kLtSplitK) == 1; }),
            10'000);
}

TEST_F(LtPlanner, AKernelThatFillsTheGpuGetsEverySplitToo) {
  std::set<int64_t> counts;
  for (const v1::Candidate& candidate : Sweep("m=8192 n=8192 k=4096"))
    counts.insert(Knob(candidate, kLtSplitK));
  EXPECT_EQ(counts.size(), 64 + 2);
  EXPECT_THAT(counts, IsSupersetOf({1, 11, 42, 64, 256}));
}

// On an H100, id 39 wins with this count.
TEST_F(LtPlanner, NegativeSplitsAreSweptWithEachSchedulingMode) {
  std::set<std::tuple<int64_t, int64_t, int64_t>> negative;
  for (const char* fields : {"m=64 n=64 k=32 trans_b=1 dtype=s8", "m=64 n=64 k=32 dtype=f16"}) {
    for (const v1::Candidate& candidate : Sweep(fields)) {
      const v1::AlgorithmProto& algorithm = candidate.algorithm();
      if (Knob(candidate, kLtSplitK) > 0) continue;
      negative.emplace(algorithm.algo_id(), Knob(candidate, kLtSplitK),
                       KnobOr(algorithm, kLtScheduling, 1));
    }
  }
  using Found = std::tuple<int64_t, int64_t, int64_t>;
  EXPECT_THAT(negative, ElementsAre(Found(39, -1, 0), Found(39, -1, 1), Found(52, -1, 0)));
}

TEST(LtSpace, TheSplitCountsThatFillTheGpuComeFirst) {
  const SplitCounts counts = SplitCountsFor(14.0 / 132, 256, {11});
  EXPECT_THAT(counts.likeliest, ElementsAre(9, 10));
  EXPECT_THAT(counts.usual, ElementsAre(8, 11, -2, -1, 2, 3, 4, 5, 6, 7, 12, 16));
  EXPECT_THAT(counts.others, ElementsAre(13, 14, 15));
  EXPECT_THAT(SplitCountsFor(1, 64, {}).likeliest, IsEmpty());
  EXPECT_THAT(SplitCountsFor(0, 8, {}).usual, ElementsAre(-2, -1));
}

// TensorRT-LLM pins id 67 with the options 130 and 142.
TEST(LtSpace, AWalkReachesWhatLiesNearAValidOptionAndThenEnds) {
  const std::set<int64_t> valid = {130, 142, 390, 142 | 1 << 20, 5000, 9000, 9001};
  OptionWalk walk(1 << 28, {9000});
  std::set<int64_t> found;
  int tried = 0;
  while (const std::optional<int64_t> option = walk.Next()) {
    ++tried;
    if (!valid.contains(*option)) continue;
    EXPECT_TRUE(found.insert(*option).second);
    walk.MarkValid(*option);
  }
  EXPECT_THAT(found, ElementsAre(130, 142, 390, 9000, 9001, 142 | 1 << 20));
  EXPECT_LT(tried, 2500);
}

TEST(LtSpace, TilesFarLargerThanTheResultComeLast) {
  const Tiles tiles = SortTiles(
      {CUBLASLT_MATMUL_TILE_8x64, CUBLASLT_MATMUL_TILE_128x128, CUBLASLT_MATMUL_TILE_64x8, 9999},
      {CUBLASLT_MATMUL_TILE_32x8}, 4096, 1);
  EXPECT_THAT(tiles.fitting,
              ElementsAre(CUBLASLT_MATMUL_TILE_64x8, CUBLASLT_MATMUL_TILE_8x64, 9999));
  EXPECT_THAT(tiles.oversized, ElementsAre(CUBLASLT_MATMUL_TILE_128x128));
}

TEST_F(LtPlanner, AnIdWithMillionsOfOptionsDoesNotCutTheListingShort) {
  EXPECT_TRUE(Must(Open("m=8 n=8 k=64")->List({}, [](const auto&) {})));
}

TEST_F(LtPlanner, Fp8ThatIsNotTnIsRefusedByName) {
  EXPECT_TRUE(Fails(
      OpenPlanner(ProblemOf("m=64 n=64 k=64 dtype=f8e4m3").matmul(), {handle.get(), nullptr, 90}),
      Code::kUnimplemented, "transposed"));
}

TEST_F(LtPlanner, ReducingInANarrowOutputTypeIsReducedPrecision) {
  for (const char* type : {"bf16", "f32"}) {
    int in_output_type = 0;
    for (const v1::Candidate& candidate : Sweep(std::string("m=8 n=8 k=32 dtype=") + type)) {
      const bool narrow = Knob(candidate, kLtReduction) % CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE ==
                              CUBLASLT_REDUCTION_SCHEME_INPLACE ||
                          Knob(candidate, kLtReduction) == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
      in_output_type += narrow ? 1 : 0;
      ASSERT_EQ(candidate.reduced_precision(), narrow && type[0] == 'b');
    }
    EXPECT_GT(in_output_type, 0);
  }
}

TEST_F(LtPlanner, TheSuggestionsIncludeThoseThatKeepFullPrecision) {
  const std::vector<v1::Candidate> quick =
      ListAll(*Open("m=32 n=256 k=16384 trans_b=1 dtype=bf16"), {v1::EFFORT_QUICK});
  EXPECT_TRUE(quick.at(0).reduced_precision());
  EXPECT_GE(std::ranges::count_if(quick,
                                  [](const v1::Candidate& candidate) {
                                    return !candidate.reduced_precision() &&
                                           Knob(candidate, kLtSplitK) > 1;
                                  }),
            8);
}

TEST_F(LtPlanner, ADeadlineEndsTheSweepButNotTheHeuristics) {
  size_t found = 0;
  EXPECT_FALSE(Must(Open(kMiddling)->List({.deadline = SteadyNow()},
                                          [&](const auto& some) { found += some.size(); })));
  EXPECT_EQ(found, ListAll(*Open(kMiddling), {v1::EFFORT_QUICK}).size());
}

TEST_F(LtPlanner, AColumnMajorLibraryComputesTheRowMajorProduct) {
  // [1 2 3; 4 5 6] x [1 0; 0 1; 1 1] + [10 20], with each operand stored either way.
  const std::array<std::vector<float>, 2> a = {{{1, 2, 3, 4, 5, 6}, {1, 4, 2, 5, 3, 6}}};
  const std::array<std::vector<float>, 2> b = {{{1, 0, 0, 1, 1, 1}, {1, 0, 1, 0, 1, 1}}};
  for (int form = 0; form < 4; ++form) {
    const OnCard lhs(a[form % 2]);
    const OnCard rhs(b[form / 2]);
    const OnCard bias({10, 20});
    const OnCard d({0, 0, 0, 0});
    Buffers buffers;
    buffers.tensors[kLhs] = rhs.data();
    buffers.tensors[kRhs] = lhs.data();
    buffers.tensors[kBias] = bias.data();
    buffers.tensors[kOut] = d.data();
    const auto planner =
        Open(absl::StrCat("m=2 n=2 k=3 epilogue=bias trans_a=", form % 2, " trans_b=", form / 2));
    Must(Must(planner->Build(MakeAlgorithm(0, {{kLtTile, 11}}, 0)))->Launch(buffers));
    EXPECT_THAT(d.Read(), ElementsAre(14, 25, 20, 31)) << form;
  }
}

}  // namespace
}  // namespace autotune::cublaslt
