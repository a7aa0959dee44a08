#include "autotune/frameworks/xla/call.h"

#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "autotune/base/json.h"
#include "autotune/frameworks/xla/config.h"
#include "autotune/frameworks/xla/module.h"
#include "autotune/frameworks/xla/result.h"
#include "tests/support/testing.h"

namespace autotune::xla {
namespace {

absl::StatusOr<Problem> ReadCall(const std::string& hlo) {
  const absl::StatusOr<Call> call = ParseCall(hlo);
  return call.ok() ? xla::ProblemOf(*call) : call.status();
}

void ExpectReads(const std::string& hlo, const std::string& fields) {
  EXPECT_EQ(Must(ReadCall(hlo)).key(), autotune::ProblemOf(fields).key()) << hlo;
}

std::string Conv(const std::string& result, const std::string& operands, const std::string& rest,
                 const std::string& target = "Forward") {
  return "(" + result + ", u8[0]{0}) custom-call(" + operands + "), " + rest +
         ", custom_call_target=\"__cudnn$conv" + target + "\"";
}

std::string Gemm(const std::string& result, const std::string& operands, const std::string& numbers,
                 const std::string& more = "") {
  return "(" + result + ", s8[4]{0}) custom-call(" + operands +
         R"(), custom_call_target="__cublas$lt$matmul", )" +
         R"(backend_config={"gemm_backend_config":{"dot_dimension_numbers":{)" + numbers + "}" +
         more + "}}";
}

constexpr const char* kPlainDot =
    R"("lhs_contracting_dimensions":["1"],"rhs_contracting_dimensions":["0"])";

TEST(XlaCall, LabelsAndLayoutsBothCount) {
  const std::string window = "window={size=3x5 stride=2x1 pad=1_1x2_2 rhs_dilate=1x2}, ";
  const std::string fields =
      "n=2 c=8 k=16 h=9 w=12 r=3 s=5 stride_h=2 stride_w=1 pad_h=1 pad_w=2 dilation_h=1 "
      "dilation_w=2 dtype=f16";
  ExpectReads(Conv("f16[2,5,8,16]{3,2,1,0}", "f16[2,9,12,8]{3,2,1,0}, f16[16,3,5,8]{3,2,1,0}",
                   window + "dim_labels=b01f_o01i->b01f"),
              fields);
  ExpectReads(Conv("f16[2,16,5,8]{1,3,2,0}", "f16[2,8,9,12]{1,3,2,0}, f16[3,5,8,16]{2,1,0,3}",
                   window + "dim_labels=bf01_01io->bf01"),
              fields);
  ExpectReads(Conv("f16[2,5,8,16]{2,1,3,0}", "f16[2,9,12,8]{2,1,3,0}, f16[16,8,3,5]{3,2,1,0}",
                   window + "dim_labels=b01f_oi01->b01f"),
              fields + " layout=nchw");
}

TEST(XlaCall, GradientsTakeTheirOperandsInXlasOrder) {
  const std::string rest = "window={size=3x3}, dim_labels=b01f_o01i->b01f, feature_group_count=2";
  const std::string fields = "n=2 c=8 k=16 h=9 w=9 r=3 s=3 groups=2 dtype=f16 direction=";
  ExpectReads(Conv("f16[2,9,9,8]", "f16[2,7,7,16], f16[16,3,3,4]", rest, "BackwardInput"),
              fields + "backward_input");
  ExpectReads(Conv("f16[16,3,3,4]", "f16[2,9,9,8], f16[2,7,7,16]", rest, "BackwardFilter"),
              fields + "backward_filter");
}

TEST(XlaCall, PrecisionAndReversalCarryOver) {
  const auto conv = [](const std::string& rest) {
    return Must(ReadCall(Conv("f32[2,7,7,16]", "f32[2,9,9,8], f32[16,3,3,8]",
                              "dim_labels=b01f_o01i->b01f, " + rest)))
        .convolution();
  };
  EXPECT_TRUE(conv("window={size=3x3}").allow_tf32());
  EXPECT_FALSE(conv("window={size=3x3}, operand_precision={highest,highest}").allow_tf32());
  EXPECT_TRUE(conv("window={size=3x3 rhs_reversal=1x1}").window_reversal());
}

TEST(XlaCall, TheOlderSpellingOfAFusedVectorisedConvolution) {
  const v1::Convolution conv =
      Must(
          ReadCall(Conv(
              "s8[2,4,7,7,4]{4,3,2, 1,0}",
              "s8[2,2,9,9,4]{4,3,2,1,0} %x, s8[16,2,3,3,4]{4,3,2,1,0} %w, f32[16]{0} %b",
              R"(window={size=3x3}, dim_labels=bf01?_oi01?->bf01?, backend_config="{\"algorithm\":\"2\",\"conv_result_scale\":0.5,\"activation_mode\":\"2\"}")",
              "BiasActivationForward")))
          .convolution();
  EXPECT_EQ(conv.vector_width(), 4);
  EXPECT_EQ(conv.input_channels(), 8);
  EXPECT_EQ(conv.fusion().activation(), v1::Convolution::RELU);
  EXPECT_EQ(conv.fusion().result_scale(), 0.5);
}

TEST(XlaCall, WhatWouldBeAnotherProblemIsRefused) {
  for (const char* rest : {"window={size=3x3 rhs_reversal=1x0}", "window={size=3x3 lhs_dilate=2x2}",
                           "window={size=3x3 stride=2x2}", "window={size=3x3}, batch_group_count=2",
                           "window={size=3x3} feature_group_count=2", "window={size=2x3}"}) {
    EXPECT_FALSE(ReadCall(Conv("f16[2,7,7,16]", "f16[2,9,9,8], f16[16,3,3,8]",
                               std::string("dim_labels=b01f_o01i->b01f, ") + rest))
                     .ok())
        << rest;
  }
  EXPECT_TRUE(Fails(ReadCall(Gemm("f16[8,16]", "f4e2m1fn[8,32], f4e2m1fn[32,16]", kPlainDot)),
                    Code::kUnimplemented, "f4e2m1fn"));
}

TEST(XlaCall, ARowMajorMatmulSwapsItsOperandsAndTransposesByOrder) {
  ExpectReads(
      Gemm("f16[8,16]", "f16[8,32], f16[32,16], f16[16]", kPlainDot, R"(,"epilogue":"BIAS_GELU")"),
      "m=8 n=16 k=32 dtype=f16 epilogue=bias_gelu");
  const v1::Matmul transposed =
      Must(ReadCall(
               Gemm("f16[8,16]", "f16[8,32], f16[16,32]",
                    R"("lhs_contracting_dimensions":["1"],"rhs_contracting_dimensions":["1"])")))
          .matmul();
  EXPECT_EQ(transposed.a().order(), v1::Matmul::ROW_MAJOR);
  EXPECT_FALSE(transposed.a().transpose());
}

TEST(XlaCall, AConfigCarriesItsResultAndLosesItInTheKey) {
  const Call call = Must(ParseCall(
      Gemm("f16[8,16]", "f16[8,32], f16[32,16]", kPlainDot, R"(,"autotune_workspace_size":"0")")));
  const auto result = Proto<v1::XlaResult>("gemm { algorithm: 5 autotune_workspace_size: 64 }");
  const std::string tuned =
      Must(TunedConfig(call.Attribute("backend_config"), Must(xla::ProblemOf(call)), result));
  EXPECT_TRUE(Carries(tuned, result));
  EXPECT_FALSE(Carries(call.Attribute("backend_config"), result));
  EXPECT_EQ(Must(UntunedConfig(tuned)), Must(UntunedConfig(call.Attribute("backend_config"))));
}

TEST(XlaCall, AKeyKeepsXlasSpellingOfNumbers) {
  const std::string config =
      R"({"alpha_imag":1.0000000116860974e-07,"alpha_real":0.0099999997764825821,"beta":0.5})";
  EXPECT_EQ(Must(UntunedConfig(config)), config);
}

TEST(XlaSamples, KeysRebuiltFromModulesAreThoseThatXlaLogged) {
  std::set<std::string> logged;
  const std::string lines = Contents(SourcePath("tests/data/xla/keys.jsonl"));
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    v1::XlaKey key;
    Must(FromJson(line, key, JsonUnknown::kIgnore));
    EXPECT_THAT(std::string(line), HasSubstr(CacheFileName(key)));
    if (IsLibraryKey(key.hlo())) logged.insert(key.hlo());
  }
  std::set<std::string> rebuilt;
  for (const auto& file : std::filesystem::directory_iterator(SourcePath("tests/data/xla/hlo"))) {
    ModuleScanner scanner([&](int64_t, const std::string&, const absl::StatusOr<Call>& call) {
      rebuilt.insert(Must(KeyHloOf(Must(call))));
      return absl::OkStatus();
    });
    const std::string text = Contents(file);
    for (const absl::string_view line : absl::StrSplit(text, '\n')) Must(scanner.AddLine(line));
    Must(scanner.Finish());
  }
  RecordProperty("keys", static_cast<int>(logged.size()));
  EXPECT_THAT(logged, Not(IsEmpty()));
  EXPECT_THAT(rebuilt, ::testing::ContainerEq(logged));
}

TEST(Module, ADotsFlopsComeFromItsOperandsShapeOrName) {
  EXPECT_EQ(
      DotFlopsOf("d = f32[8,6,5] dot(bf16[6,8,3] a, bf16[8,3,5] b), lhs_contracting_dims={2}"),
      2 * 8 * 6 * 5 * 3);
  EXPECT_EQ(DotFlopsOf("%a = f32[4,7]{1,0} parameter(0)\n"
                       "ROOT %d = f32[4,4]{1,0} dot(%a, %a), lhs_contracting_dims={1}"),
            2 * 4 * 4 * 7);
}

}  // namespace
}  // namespace autotune::xla
