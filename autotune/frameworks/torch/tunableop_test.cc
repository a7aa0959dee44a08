#include "autotune/frameworks/torch/tunableop.h"

#include "absl/strings/str_split.h"
#include "autotune/problem/algorithm.h"
#include "tests/support/testing.h"

namespace autotune::torch {
namespace {

std::vector<std::string> KeysOf(const std::string& fields, Version version = kNewestKnown) {
  std::vector<std::string> keys;
  for (const Call& call : CallsOf(ProblemOf(fields).matmul(), version)) keys.push_back(call.key);
  return keys;
}

absl::StatusOr<Problem> Read(const std::string& key) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(key, ',');
  return ProblemOfKey(parts.first, parts.second);
}

constexpr const char* kLinear = "m=32 n=6144 k=4096 trans_b=1 dtype=bf16 ";

TEST(TunableOp, ALinearLayerHasTheKeyThatPyTorchWrites) {
  EXPECT_THAT(KeysOf(kLinear),
              ElementsAre("GemmTunableOp_BFloat16_TN,tn_6144_32_4096_ld_4096_4096_6144"));
  EXPECT_THAT(KeysOf("m=8 n=16 k=32 batch=3 tf32=1"),
              ElementsAre("GemmStridedBatchedTunableOp_tf32_NN,nn_16_8_32_B_3_ld_16_32_16"));
}

TEST(TunableOp, TheActivationIsInTheKeyOnlyFrom216) {
  const std::string fields = std::string(kLinear) + "epilogue=bias_gelu";
  const std::string key = "GemmAndBiasTunableOp_BFloat16_TN,tn_6144_32_4096_ld_4096_4096_6144";
  EXPECT_THAT(KeysOf(fields, {2, 15}), ElementsAre(key));
  EXPECT_THAT(KeysOf(fields, {2, 16}), ElementsAre(key + "_act_GELU"));
}

TEST(TunableOp, ScaledMatmulsHaveKeysFrom215) {
  const std::string fields = "m=32 n=64 k=128 trans_b=1 dtype=f8e4m3 row_wise_scales=1";
  EXPECT_THAT(KeysOf(fields, {2, 14}), IsEmpty());
  EXPECT_THAT(KeysOf(fields, {2, 15}), ElementsAre(HasSubstr("_ast_1_bst_1_dscale_0_fast_0")));
}

TEST(TunableOp, EveryKeyReadsBackAsAProblemWithThatKey) {
  int keys = 0;
  for (const Problem& form : Forms(ProblemKind::kMatmul)) {
    for (const Call& call : CallsOf(form.matmul(), kNewestKnown)) {
      ++keys;
      EXPECT_THAT(CallsOf(Must(Read(call.key)).matmul(), kNewestKnown),
                  Contains(::testing::Field(&Call::key, call.key)));
    }
  }
  EXPECT_GE(keys, 15);
}

TEST(TunableOp, FormsThatPyTorchNeverMakesHaveNoKey) {
  for (const char* change :
       {"dtype=s8", "dtype=c64", "dtype=f16 output_dtype=f32", "epilogue=bias accumulate=1",
        "epilogue=bias batch=2", "epilogue=gelu_aux", "dtype=f16 compute_dtype=f16"}) {
    EXPECT_THAT(KeysOf(std::string("m=8 n=16 k=32 ") + change), IsEmpty()) << change;
  }
}

TEST(TunableOp, TheStrideOfASingleRowIsNotPassedOn) {
  EXPECT_EQ(Must(Read("GemmTunableOp_Half_TN,tn_64_1_32_ld_32_3200_64")).key(),
            ProblemOf("m=1 n=64 k=32 trans_b=1 dtype=f16").key());
}

TEST(TunableOp, AKeyThatCannotBeTunedSaysWhy) {
  for (const auto& [key, cause] : std::vector<std::pair<std::string, std::string>>{
           {"GemmTunableOp_Half_TN,tn_64_*_32_ld_32_32_64", "wildcard"},
           {"GemmTunableOp_bfx9_TN,tn_64_8_32_ld_32_32_64_compute_bf16x9_r", "bfx9"},
           {"GemmTunableOp_Half_TN,tn_64_8", "is not like"},
           {"GemmTunableOp_Half_TN,tn_64_8_99999999999999999999_ld_32_32_64", "is not like"},
           {"GemmTunableOp_Half_TN,tn_64_8_32_ld_8_32_64", "lda=8"},
           {"ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_64_8_32_ld_32_32_64_a_x_as_"
            "Float_bs_Float_ast_2_bst_2_dscale_0_fast_0_bias_None",
            "row-wise"},
           {"ConvTunableOp_Half,1", "its operation"}}) {
    EXPECT_TRUE(Fails(Read(key), Code::kInvalidArgument, cause)) << key;
  }
}

TEST(TunableOp, OtherCallsDifferInWhatTheKeyLeavesOut) {
  const auto others = [](const std::string& fields) {
    std::vector<std::string> keys;
    for (const Problem& other : OtherCallsOf(ProblemOf(fields))) keys.push_back(other.key());
    return keys;
  };
  EXPECT_THAT(others(kLinear), ElementsAre(HasSubstr(" beta")));
  EXPECT_THAT(others(std::string(kLinear) + "epilogue=bias"),
              ElementsAre(HasSubstr("bias_relu"), HasSubstr("bias_gelu"), HasSubstr(" beta")));
  EXPECT_THAT(others("m=8 n=8 k=8 batch=2 dtype=f16"),
              ElementsAre(HasSubstr(" beta"), HasSubstr("a=f16:col:n:8:0"),
                          HasSubstr("b=f16:col:n:8:0"), HasSubstr("acc=f16")));
  EXPECT_THAT(others("m=8 n=8 k=8 tf32=1"), ElementsAre(HasSubstr(" beta tf32")));
}

TEST(TunableOp, TheFileHasValidatorsAndOnlyOffersWithAnAlgorithm) {
  auto offers = Proto<v1::OfferList>(R"pb(
    device {
      name: "NVIDIA H100 80GB HBM3"
      compute_capability: 90
      libraries { name: "cublaslt" version: "13.4.3" }
    }
    offers { tunableop_key: "Op,a" time_us: 20 }
    offers { tunableop_key: "Op,b" left_out: "slow" })pb");
  *offers.mutable_offers(0)->mutable_algorithm() =
      MakeAlgorithm(66, {{1, 20}, {2, 2}, {3, 4}, {4, 1}, {5, 3}, {6, 35}, {7, 0}, {8, 5}}, 0);
  EXPECT_EQ(ResultsFile(offers, Must(Version::Parse("2.16.0+cu132"))),
            "Validator,PT_VERSION,2.16.0\nValidator,CUBLASLT_VERSION,130403\n"
            "Validator,CUDA_DEVICE,9.0:NVIDIA H100 80GB HBM3\n"
            "Op,a,Gemm_Cublaslt_id_66_tile_20_stages_35_splitk_2_red_4_swizzle_1_custom_3_inner_0_"
            "cluster_5,0.02\n");
}

TEST(TunableOp, AVersionWithoutCublasLtEntriesIsRefused) {
  EXPECT_TRUE(Fails(Version::Parse("2.13.1"), Code::kInvalidArgument, "from 2.14 on"));
  EXPECT_TRUE(Fails(Version::Parse("2.16"), Code::kInvalidArgument, "not like 2.16.0"));
}

}  // namespace
}  // namespace autotune::torch
