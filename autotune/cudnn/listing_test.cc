#include <cstdlib>
#include <set>

#include "autotune/base/clock.h"
#include "autotune/cudnn/engine.h"
#include "autotune/cudnn/explorer.h"
#include "autotune/cudnn/planner.h"
#include "tests/support/brute_force.h"
#include "tests/support/candidates.h"

namespace autotune::cudnn {
namespace {

constexpr const char* kResNetLayer = "n=32 c=64 k=64 h=56 w=56 r=3 s=3 pad=1 ";

std::unique_ptr<Planner> OpenLayer(const std::string& changes) {
  return Must(OpenPlanner(ProblemOf(kResNetLayer + changes).convolution(),
                          {DescribedGpu{Contents(SourcePath("devices/h100_cudnn.json"))}}));
}

TEST(CudnnListing, FindsEveryConfigOnceWithTheHeuristicsFirst) {
  const auto operation = OpenLayer("dtype=f16");
  const std::vector<v1::Candidate> quick = ListAll(*operation, {v1::EFFORT_QUICK});
  const std::vector<v1::Candidate> full = ListAll(*operation, {.threads = 2});
  EXPECT_GE(quick.size(), 30);
  EXPECT_GE(full.size(), LoadedLibrary().version() == "9.19.0" ? 3312 : 1000);
  std::set<std::string> keys;
  for (int i = 0; i < std::ssize(full); ++i) {
    ASSERT_TRUE(keys.insert(AlgorithmKey(full[i].algorithm())).second);
    ASSERT_EQ(full[i].has_heuristic_rank() ? full[i].heuristic_rank() : -1,
              i < std::ssize(quick) ? i : -1);
    if (full[i].runtime_compiled()) continue;
    ASSERT_EQ(Must(operation->Build(full[i].algorithm()))->WorkspaceBytes(),
              WorkspaceBytes(full[i]));
  }
}

struct Layer {
  const char* name;
  const char* changes;
};

class SweepOf : public ::testing::TestWithParam<Layer> {};
INSTANTIATE_TEST_SUITE_P(CudnnListing, SweepOf,
                         ::testing::Values(Layer{"Forward", ""},
                                           Layer{"BackwardInput", "direction=dgrad"},
                                           Layer{"BackwardFilter", "direction=wgrad"},
                                           Layer{"SplitOnly", "direction=wgrad r=1 s=1 pad=0"},
                                           Layer{"Grouped", "direction=wgrad groups=2"},
                                           Layer{"Depthwise", "direction=wgrad groups=64"},
                                           Layer{"ThreeDimensions", "direction=wgrad d=8 t=3"},
                                           Layer{"Fused", "activation=relu"}),
                         [](const auto& test) { return test.param.name; });

// The whole product takes minutes for each layer, so it is tried only when AUTOTUNE_WHOLE_PRODUCT
// is set. Otherwise the split count is 4, which no probe of the sweep has.
TEST_P(SweepOf, HasAllThatBruteForceFinds) {
  const bool whole = std::getenv("AUTOTUNE_WHOLE_PRODUCT") != nullptr;
  const std::vector<int64_t> powers = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048};
  const std::string changes = std::string("dtype=f16 ") + GetParam().changes;
  std::set<std::string> missed =
      Must(BruteForceCudnn(ProblemOf(kResNetLayer + changes).convolution(),
                           DescribedGpu{Contents(SourcePath("devices/h100_cudnn.json"))},
                           whole ? powers : std::vector<int64_t>{4}, whole ? 16 : 3));
  ASSERT_THAT(missed, Not(IsEmpty()));
  RecordProperty("configs", static_cast<int>(missed.size()));
  EXPECT_TRUE(Must(OpenLayer(changes)->List({.threads = 2}, [&](const auto& some) {
    for (const v1::Candidate& candidate : some) missed.erase(AlgorithmKey(candidate.algorithm()));
  })));
  EXPECT_THAT(missed, IsEmpty());
}

TEST(CudnnListing, TheWinogradEngineWithNoNoteIsATransform) {
  const auto conv = [](const char* direction) {
    return ProblemOf(std::string(kResNetLayer) + "direction=" + direction).convolution();
  };
  EXPECT_TRUE(IsUnnotedTransform(conv("wgrad"), 17));
  EXPECT_FALSE(IsUnnotedTransform(conv("dgrad"), 17));
}

TEST(CudnnListing, ADeadlineEndsTheSweepButNotTheHeuristics) {
  size_t found = 0;
  EXPECT_FALSE(Must(OpenLayer("dtype=f16")->List({.deadline = SteadyNow()}, [&](const auto& some) {
    found += some.size();
  })));
  EXPECT_EQ(found, ListAll(*OpenLayer("dtype=f16"), {v1::EFFORT_QUICK}).size());
}

TEST(CudnnListing, StrictF32HasNoTensorCoreEngine) {
  const auto on_tensor_cores = [](const std::string& changes) {
    const Graph graph =
        Must(Graph::Create(ProblemOf(kResNetLayer + changes).convolution(),
                           DescribedGpu{Contents(SourcePath("devices/h100_cudnn.json"))}));
    return std::ranges::count_if(
        ListAll(*OpenLayer(changes), {v1::EFFORT_QUICK}), [&](const v1::Candidate& candidate) {
          return Must(Engine::Create(graph, candidate.algorithm().algo_id()))
              .Has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
        });
  };
  EXPECT_EQ(on_tensor_cores(""), 0);
  EXPECT_GT(on_tensor_cores("tf32=1"), 10);
}

TEST(CudnnListing, NumericalNotesReachTheCandidates) {
  const std::vector<v1::Candidate> all =
      ListAll(*OpenLayer("dtype=f16 direction=wgrad"), {.threads = 2});
  EXPECT_TRUE(std::ranges::any_of(all, &v1::Candidate::nondeterministic));
  EXPECT_TRUE(std::ranges::any_of(all, &v1::Candidate::reduced_precision));
  EXPECT_FALSE(std::ranges::all_of(all, &v1::Candidate::nondeterministic));
}

TEST(CudnnListing, AForeignAlgorithmMakesNoPlan) {
  EXPECT_FALSE(OpenLayer("")->Build(MakeAlgorithm(9999, {}, 0)).ok());
  EXPECT_FALSE(OpenLayer("dtype=f16")
                   ->Build(MakeAlgorithm(23, {{CUDNN_KNOB_TYPE_TILE_SIZE, 9999}}, 0))
                   .ok());
}

}  // namespace
}  // namespace autotune::cudnn
