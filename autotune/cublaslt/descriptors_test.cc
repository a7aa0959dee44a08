// The real cuBLASLt, with no GPU. It logs the descriptors of a heuristic query before it refuses
// the null handle, and its setters check the width of every attribute.
#include "autotune/cublaslt/descriptors.h"

#include <bit>

#include "autotune/cublaslt/algorithm.h"
#include "tests/support/testing.h"

namespace autotune::cublaslt {
namespace {

std::string LogOf(const std::string& fields) {
  static std::string log;
  log.clear();
  Descriptors descriptors = Must(Descriptors::Create(ProblemOf(fields).matmul()));
  Must(descriptors.BindPlaceholders());
  const Preference preference = Must(descriptors.MakePreference(4096, CUBLASLT_SEARCH_BEST_FIT));
  cublasLtLoggerSetCallback(
      [](int /*level*/, const char* /*function*/, const char* message) { log += message; });
  cublasLtLoggerOpenFile("/dev/null");
  cublasLtLoggerSetLevel(5);
  cublasLtMatmulHeuristicResult_t result{};
  int count = 0;
  cublasLtMatmulAlgoGetHeuristic(nullptr, descriptors.operation(), descriptors.a(), descriptors.b(),
                                 descriptors.c(), descriptors.d(), preference.get(), 1, &result,
                                 &count);
  cublasLtLoggerSetLevel(0);
  return log;
}

TEST(LtDescriptors, ALinearLayerIsWhatPyTorchPasses) {
  const std::string log =
      LogOf("m=32 n=1024 k=4096 trans_b=1 dtype=bf16 epilogue=bias_gelu alignment=16");
  for (const char* part :
       {"Adesc=[type=R_16BF rows=4096 cols=1024 ld=4096]",
        "Bdesc=[type=R_16BF rows=4096 cols=32 ld=4096]",
        "Cdesc=[type=R_16BF rows=1024 cols=32 ld=1024]",
        "Ddesc=[type=R_16BF rows=1024 cols=32 ld=1024]",
        "computeType=COMPUTE_32F scaleType=R_32F transa=OP_T epilogue=EPILOGUE_GELU_BIAS",
        "maxWorkspaceSizeinBytes=4096", "minBytesAlignmentA=16", "minBytesAlignmentD=16"}) {
    EXPECT_THAT(log, HasSubstr(part));
  }
}

TEST(LtDescriptors, EachFieldReachesTheLibrary) {
  for (const auto& [fields, part] : std::vector<std::pair<std::string, std::string>>{
           {"batch=6 batch_stride_b=0", "Adesc=[type=R_32F rows=96 cols=64 ld=96 batchCount=6] "},
           {"batch=6",
            "Bdesc=[type=R_32F rows=64 cols=40 ld=64 batchCount=6 stridedBatchOffset=2560]"},
           {"trans_a=1 lda=48", "Bdesc=[type=R_32F rows=40 cols=64 ld=48]"},
           {"trans_a=1", "transb=OP_T"},
           {"tf32=1", "COMPUTE_32F_FAST_TF32"},
           {"dtype=f16 compute_dtype=f16", "computeType=COMPUTE_16F scaleType=R_16F"},
           {"dtype=c128", "computeType=COMPUTE_64F scaleType=C_64F"},
           {"dtype=s8", "computeType=COMPUTE_32I scaleType=R_32I"},
           {"dtype=f8e4m3 b_dtype=f8e5m2", "Adesc=[type=R_8F_E5M2"},
           {"dtype=f8e4m3", "aScalePointer="},
           {"dtype=f8e4m3 fast_accumulation=1", "fastAccumulationFlag=1"},
           {"epilogue=bias_relu_aux", "EPILOGUE_RELU_AUX_BIAS"},
           {"epilogue=relu_aux", "epilogueAuxLd=128"},
           {"epilogue=gelu_aux", "EPILOGUE_GELU_AUX "}}) {
    EXPECT_THAT(LogOf("m=40 n=96 k=64 " + fields), HasSubstr(part)) << fields;
  }
}

TEST(LtAlgorithm, EveryKnobSurvivesTheRealSettersAndGetters) {
  const Knobs knobs = {{kLtTile, 23},      {kLtSplitK, -1},        {kLtReduction, 2},
                       {kLtSwizzle, 1},    {kLtCustomOption, 111}, {kLtStages, 35},
                       {kLtInnerShape, 4}, {kLtClusterShape, 3}};
  cublasLtMatmulAlgo_t algo{};
  Must(SetKnobs(knobs, algo));
  const v1::AlgorithmProto algorithm = Must(AlgorithmOf(algo, {}));
  EXPECT_EQ(KnobsOf(algorithm), knobs);
  EXPECT_THAT(
      Describe(algorithm),
      HasSubstr("tile=128x256 stages=64xAUTO cluster=2x1x1 split_k=-1 reduction=compute_type"));
  EXPECT_FALSE(SetKnobs({{kLtClusterShape, 65536}}, algo).ok());
  EXPECT_FALSE(SetKnobs({{9, 0}}, algo).ok());
}

// The real library writes the tenth attribute at byte 32. No attribute reaches the later bytes.
TEST(LtAlgorithm, ASuggestionIsRebuiltByteForByte) {
  using Bytes = std::array<uint8_t, sizeof(cublasLtMatmulAlgo_t)>;
  Bytes initial{66};
  initial[32] = 1;
  const auto rebuild = [&](const Bytes& suggested) {
    auto algo = std::bit_cast<cublasLtMatmulAlgo_t>(initial);
    const v1::AlgorithmProto algorithm =
        Must(AlgorithmOf(std::bit_cast<cublasLtMatmulAlgo_t>(suggested), algo));
    Must(SetKnobs(KnobsOf(algorithm), algo));
    EXPECT_EQ(std::bit_cast<Bytes>(algo), suggested);
    return algorithm;
  };
  Bytes suggested = initial;
  suggested[4] = 20;
  EXPECT_EQ(rebuild(suggested).tuning_knobs_size(), 8);
  EXPECT_FALSE(HasUndocumentedLtKnob(rebuild(suggested)));
  suggested[32] = 0;
  EXPECT_EQ(Describe(rebuild(suggested)), "algo 66 tile=128x128 scheduling=0");
  suggested[63] = 0x80;
  EXPECT_EQ(rebuild(suggested).tuning_knobs_size(), 10);
  EXPECT_TRUE(HasUndocumentedLtKnob(rebuild(suggested)));
}

}  // namespace
}  // namespace autotune::cublaslt
