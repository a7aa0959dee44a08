// The card refuses what the manuals forbid. Without that, a pass on it would prove little.
#include <cuda_runtime_api.h>

#include "autotune/cublaslt/algorithm.h"
#include "autotune/cublaslt/planner.h"
#include "autotune/cudnn/planner.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/knob_space.h"
#include "tests/rehearsal/lt_space.h"
#include "tests/support/candidates.h"
#include "tests/support/on_card.h"

namespace autotune {
namespace {

class CardLaunch : public ::testing::TestWithParam<const char*> {
 protected:
  CardLaunch() {
    cudaStreamCreate(&stream);
    const Problem problem = ProblemOf(GetParam());
    planner = Must(problem.is_convolution()
                       ? cudnn::OpenPlanner(problem.convolution(), {cudnn::CudaOrdinal{0}, stream})
                       : cublaslt::OpenPlanner(problem.matmul(), {handle.get(), stream, 90}));
    for (const v1::Candidate& candidate : ListAll(*planner, {v1::EFFORT_QUICK})) {
      const uint64_t bytes = WorkspaceBytes(candidate);
      if (plan != nullptr || bytes < 1024 || bytes > kBytes || candidate.runtime_compiled())
        continue;
      plan = Must(planner->Build(candidate.algorithm()));
      buffers.workspace_bytes = bytes;
    }
    buffers.workspace = memory[0].data();
    buffers.tensors[kLhs] = memory[1].data();
    buffers.tensors[kRhs] = memory[2].data();
    buffers.tensors[kOut] = memory[3].data();
  }

  // What the card says as it refuses the launch; empty if it takes it.
  std::string Refusal() const {
    ::testing::internal::CaptureStderr();
    const bool launched = plan->Launch(buffers).ok();
    const std::string said = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(launched, said.empty());
    cudaStreamSynchronize(nullptr);
    return said;
  }

  static constexpr size_t kBytes = 4 << 20;
  const std::vector<float> zeros = std::vector<float>(kBytes / sizeof(float));
  const std::array<OnCard, 4> memory = {OnCard(zeros), OnCard(zeros), OnCard(zeros), OnCard(zeros)};
  const cublaslt::Handle handle = Must(cublaslt::CreateHandle());
  cudaStream_t stream = nullptr;
  std::unique_ptr<Planner> planner;
  std::unique_ptr<Plan> plan;
  Buffers buffers;
};
INSTANTIATE_TEST_SUITE_P(
    Both, CardLaunch,
    ::testing::Values("n=2 c=32 k=32 h=8 w=8 r=3 s=3 dtype=f16 direction=wgrad",
                      "m=16 n=128 k=4096 trans_b=1 dtype=f16"));

TEST_P(CardLaunch, ARightOneIsTaken) { EXPECT_EQ(Refusal(), ""); }

TEST_P(CardLaunch, AMisalignedTensorIsRefused) {
  buffers.tensors[kLhs] = static_cast<char*>(buffers.tensors[kLhs]) + 2;
  EXPECT_THAT(Refusal(), HasSubstr("align"));
}

TEST_P(CardLaunch, ATensorOnTheHostIsRefused) {
  buffers.tensors[kRhs] = const_cast<float*>(zeros.data());
  EXPECT_THAT(Refusal(), HasSubstr("device memory"));
}

TEST_P(CardLaunch, AShortWorkspaceIsRefused) {
  buffers.workspace = static_cast<char*>(buffers.workspace) + kBytes - 256;
  buffers.workspace_bytes = 256;
  EXPECT_THAT(Refusal(), HasSubstr("workspace"));
}

TEST_P(CardLaunch, AStreamThatIsGoneIsRefused) {
  cudaStreamDestroy(stream);
  EXPECT_THAT(Refusal(), HasSubstr("stream"));
}

TEST_P(CardLaunch, AGraphRunsWhatWasCapturedAndAWaitSpoilsTheCapture) {
  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);

  cudaMemsetAsync(buffers.tensors[kOut], 1, 4, stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  Must(plan->Launch(buffers));
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_NE(memory[3].Read()[0], 0);
  cudaGraphExec_t executable = nullptr;
  cudaGraphInstantiateWithFlags(&executable, graph, 0);
  EXPECT_EQ(cudaGraphLaunch(executable, stream), cudaSuccess);
  EXPECT_EQ(memory[3].Read()[0], 0);
}

class CardMatmul : public ::testing::Test {
 protected:
  static cublaslt::Descriptors DescriptorsOf(const std::string& fields) {
    return Must(cublaslt::Descriptors::Create(ProblemOf(fields).matmul()));
  }
  static rehearsal::LtMatmul Read(const cublaslt::Descriptors& d) {
    return {d.operation(), d.a(), d.b(), d.c(), d.d()};
  }
  // The valid configs of a bf16 matmul, with a reduction at full precision.
  static std::vector<rehearsal::LtKernel> Sweep(const rehearsal::LtMatmul& matmul, uint32_t options,
                                                const std::vector<int32_t>& splits) {
    std::vector<rehearsal::LtKernel> kernels;
    for (const int32_t id : {0, 21, 23, 24, 41, 52, 66}) {
      const rehearsal::LtFamily& family = *rehearsal::FindFamily(id);
      KnobSpace space;
      space.Add(0, {family.tiles.begin(), family.tiles.end()});
      space.Add(1, {family.stages.begin(), family.stages.end()});
      space.Add(2, {family.clusters.begin(), family.clusters.end()});
      space.Add(3, {splits.begin(), splits.end()});
      for (Knobs point : space.All()) {
        rehearsal::LtConfig config{.id = id,
                                   .tile = static_cast<uint32_t>(point[0]),
                                   .stages = static_cast<uint32_t>(point[1]),
                                   .reduction = point[3] > 1 ? 2U : 0U,
                                   .splits = static_cast<int32_t>(point[3]),
                                   .cluster = static_cast<uint16_t>(point[2])};
        for (; config.option < options; ++config.option) {
          if (const auto kernel = KernelFor(matmul, config)) kernels.push_back(*kernel);
        }
      }
    }
    return kernels;
  }

  const cublaslt::Handle handle = Must(cublaslt::CreateHandle());
};

// A published sweep of an H200 counted 44,199 configs, with two options and these split counts.
TEST_F(CardMatmul, ItHasTheSizeOfAnH200) {
  const auto descriptors = DescriptorsOf("m=128 n=2304 k=8192 trans_b=1 dtype=bf16");
  EXPECT_NEAR(Sweep(Read(descriptors), 2, {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16}).size(), 44'199,
              900);
}

TEST_F(CardMatmul, ItsDefaultIsMostlyWithin15PercentOfTheBest) {
  std::vector<double> gains;
  for (const int tokens : {1, 8, 32, 100, 256, 4096}) {
    for (const char* weights :
         {"n=6144 k=4096", "n=4096 k=14336", "n=768 k=768", "n=28672 k=4096"}) {
      const auto descriptors =
          DescriptorsOf(absl::StrCat("m=", tokens, " trans_b=1 dtype=bf16 ", weights));
      const auto time_us = [](const rehearsal::LtKernel& kernel) { return kernel.tiling.TimeUs(); };
      const auto suggested = Suggestable(Read(descriptors), rehearsal::Heuristics::kCublasLt);
      gains.push_back(
          time_us(suggested.at(0)) /
          time_us(std::ranges::min(Sweep(Read(descriptors), 2, {1, 2, 4, 8}), {}, time_us)));
    }
  }
  std::ranges::sort(gains);
  EXPECT_GT(gains[gains.size() / 2], 1.01);
  EXPECT_LT(gains[gains.size() * 3 / 4], 1.15);
  EXPECT_GT(gains.back(), 1.25);
}

TEST_F(CardMatmul, ABatchStrideThatIsLessAlignedThanTheKernelIsRefused) {
  const auto descriptors = DescriptorsOf("m=128 n=128 k=128 batch=2 dtype=bf16");
  const rehearsal::LtConfig config{.id = 66, .tile = 20, .stages = 35, .cluster = 2};
  rehearsal::LtMatmul matmul = Read(descriptors);
  EXPECT_TRUE(KernelFor(matmul, config));
  matmul.a.batch_stride = 16'385;
  EXPECT_FALSE(KernelFor(matmul, config));
}

TEST_F(CardMatmul, ItTakesANullAlgorithmAndScalarsOnTheDevice) {
  const auto d = DescriptorsOf("m=1 n=1 k=2");
  const int32_t mode = CUBLASLT_POINTER_MODE_DEVICE;
  cublasLtMatmulDescSetAttribute(d.operation(), CUBLASLT_MATMUL_DESC_POINTER_MODE, &mode,
                                 sizeof(mode));
  const OnCard operand({3, 4});
  const OnCard out({1});
  const OnCard two({2});
  const auto multiply = [&](const void* scalar) {
    return cublasLtMatmul(handle.get(), d.operation(), scalar, operand.data(), d.a(),
                          operand.data(), d.b(), scalar, out.data(), d.c(), out.data(), d.d(),
                          nullptr, nullptr, 0, nullptr);
  };
  const float on_host = 2;
  EXPECT_EQ(multiply(&on_host), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(two.data()), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(out.Read(), ElementsAre(2 * 25 + 2));
}

TEST(Card, AKernelPaysForTheDirtyLinesThatAMemsetLeaves) {
  const rehearsal::Tiling decoding{.m = 4096,
                                   .n = 32,
                                   .k = 14336,
                                   .batch = 1,
                                   .bytes = 117e6,
                                   .tile_m = 32,
                                   .tile_n = 32,
                                   .flops_per_us = 7e6};
  const auto time_us_after = [&](auto flush) {
    rehearsal::Timeline timeline;
    const double start_us = (timeline.*flush)(0, rehearsal::kL2Bytes);
    return timeline.RunKernel(start_us, decoding, {}, nullptr, false) - start_us;
  };
  EXPECT_NEAR(time_us_after(&rehearsal::Timeline::Overwrite) -
                  time_us_after(&rehearsal::Timeline::ReadThrough),
              17.5, 1);
}

TEST(Card, APlainConvolutionHasAWinogradAndAnFftEngine) {
  const auto transforms = [](const char* fields) {
    const auto planner =
        Must(cudnn::OpenPlanner(ProblemOf(fields).convolution(), {cudnn::CudaOrdinal{0}}));
    return std::ranges::count_if(ListAll(*planner, {.threads = 2}), &v1::Candidate::transform);
  };
  EXPECT_EQ(transforms("n=1 c=8 k=8 h=8 w=8 r=3 s=3"), 2);
  EXPECT_EQ(transforms("n=1 c=8 k=8 h=8 w=8 r=3 s=3 stride=2"), 0);
}

TEST(Card, AnEventHasNoTimeUntilItIsAwaited) {
  std::array<cudaEvent_t, 2> events{};
  for (cudaEvent_t& event : events) {
    cudaEventCreate(&event);
    cudaEventRecord(event, nullptr);
  }
  float ms = 0;
  EXPECT_EQ(cudaEventElapsedTime(&ms, events[0], events[1]), cudaErrorNotReady);
  cudaStreamSynchronize(nullptr);
  EXPECT_EQ(cudaEventElapsedTime(&ms, events[0], events[1]), cudaSuccess);
}

}  // namespace
}  // namespace autotune
