// cuDNN is the real one, deviceless. cuBLASLt's device calls are the rehearsal card's.

#include "autotune/cublaslt/descriptors.h"
#include "autotune/problem/algorithm.h"
#include "autotuned/cudnn_plan.h"
#include "autotuned/matmul_plan.h"
#include "tests/support/on_card.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

v1::Answer AnswerFor(const Problem& problem, const v1::Library& library, const Knobs& knobs = {}) {
  v1::Answer answer;
  answer.set_key(problem.key());
  answer.set_device("Rehearsal card (not a GPU), sm_90, 132 SMs, 51200 KiB L2, 4 GiB");
  *answer.mutable_library() = library;
  *answer.mutable_algorithm() = MakeAlgorithm(0, knobs, 0);
  return answer;
}

TEST(MatmulPlan, RunsTheAnswersAlgorithm) {
  const Problem problem = ProblemOf("m=1 n=2 k=2");
  const cublaslt::Handle handle = Must(cublaslt::CreateHandle());
  MatmulPlan plan = Must(MatmulPlan::Create(handle.get(), problem.proto(),
                                            AnswerFor(problem, LoadedCublasLt(), {{kLtTile, 14}})));
  uint32_t tile = 0;
  size_t written = 0;
  cublasLtMatmulAlgoConfigGetAttribute(&plan.algo(), CUBLASLT_ALGO_CONFIG_TILE_ID, &tile,
                                       sizeof(tile), &written);
  EXPECT_EQ(tile, 14);
  const OnCard a({1, 2});
  const OnCard b({1, 2, 3, 4});
  const OnCard d({0, 0});
  Buffers buffers;
  buffers.tensors[kLhs] = b.data();
  buffers.tensors[kRhs] = a.data();
  buffers.tensors[kOut] = d.data();
  Must(plan.Launch(buffers, nullptr));
  EXPECT_THAT(d.Read(), ElementsAre(7, 10));
}

TEST(Plans, RefuseAnotherVersionAnotherProblemAndAMiss) {
  const Problem conv = ProblemOf("n=1 c=8 k=8 h=8 r=3");
  const std::string h100 = Contents(SourcePath("devices/h100_cudnn.json"));
  v1::Answer answer = AnswerFor(conv, LoadedCudnn());
  EXPECT_TRUE(
      Fails(ConvolutionPlan::CreateFor(h100, ProblemOf("n=2 c=8 k=8 h=8 r=3").proto(), answer),
            Code::kInvalidArgument, "another problem"));
  answer.mutable_library()->set_version("9.0.0");
  EXPECT_TRUE(Fails(ConvolutionPlan::CreateFor(h100, conv.proto(), answer),
                    Code::kFailedPrecondition, "cudnn 9.0.0"));
  EXPECT_TRUE(Fails(ConvolutionPlan::CreateFor(h100, conv.proto(), {}), Code::kNotFound));

  const Problem matmul = ProblemOf("m=1 n=2 k=2");
  answer = AnswerFor(matmul, LoadedCublasLt());
  answer.mutable_library()->set_version("12.0.0");
  EXPECT_TRUE(Fails(MatmulPlan::Create(nullptr, matmul.proto(), answer), Code::kFailedPrecondition,
                    "cublaslt 12.0.0"));
}

TEST(Plans, RefuseAnotherDeviceModel) {
  const Problem conv = ProblemOf("n=1 c=8 k=8 h=8 r=3");
  EXPECT_TRUE(Fails(ConvolutionPlan::CreateFor(Contents(SourcePath("devices/h100_cudnn.json")),
                                               conv.proto(), AnswerFor(conv, LoadedCudnn())),
                    Code::kFailedPrecondition, "this GPU is NVIDIA H100"));
  const Problem matmul = ProblemOf("m=1 n=2 k=2");
  v1::Answer answer = AnswerFor(matmul, LoadedCublasLt());
  answer.set_device("NVIDIA L4, sm_89, 58 SMs, 49152 KiB L2, 22 GiB");
  EXPECT_TRUE(Fails(MatmulPlan::Create(nullptr, matmul.proto(), answer), Code::kFailedPrecondition,
                    "this GPU is Rehearsal card"));
  answer = AnswerFor(conv, LoadedCudnn());
  answer.clear_device();
  EXPECT_TRUE(Fails(ConvolutionPlan::Create(nullptr, conv.proto(), answer),
                    Code::kFailedPrecondition, "this GPU is Rehearsal card"));
}

}  // namespace
}  // namespace autotune
