#include <set>

#include "autotune/cudnn/engine.h"
#include "autotune/cudnn/operation.h"
#include "tests/support/candidates.h"

namespace autotune::cudnn {
namespace {

constexpr const char* kResNetLayer = "n=32 c=64 k=64 h=56 w=56 r=3 s=3 pad=1 ";

std::unique_ptr<Operation> OpenLayer(const std::string& changes) {
  return Must(OpenOperation(ProblemOf(kResNetLayer + changes).convolution(),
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

TEST(CudnnListing, ADeadlineEndsTheSweepButNotTheHeuristics) {
  size_t found = 0;
  EXPECT_FALSE(Must(OpenLayer("dtype=f16")->List({.deadline = absl::Now()}, [&](const auto& some) {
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
