#include "absl/strings/str_replace.h"
#include "client/formats/read_for_test.h"

namespace autotune {
namespace {

// torch.nn.Linear(4096, 1024) on 32 rows of bf16, in the form of cuBLASLt's trace.
constexpr const char* kLinear =
    "[2026-01-02 03:04:05][cublasLt][77][Trace][cublasLtTSTMatmul] A=0X7F0000000000 "
    "Adesc=[type=R_16BF rows=4096 cols=1024 ld=4096] "
    "B=0X7F0001000000 Bdesc=[type=R_16BF rows=4096 cols=32 ld=4096] C=0X7F0002000000 "
    "Cdesc=[type=R_16BF rows=1024 cols=32 ld=1024] "
    "D=0X7F0002000000 Ddesc=[type=R_16BF rows=1024 cols=32 ld=1024] "
    "computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T "
    "epilogue=EPILOGUE_BIAS biasPointer=0x7f0003000000] algo=[algoId=66 tile=MATMUL_TILE_64x32] "
    "workSpace=0X7F0004000000 "
    "workSpaceSizeInBytes=1048576 beta=0 outOfPlace=0 stream=0X0\n";

TEST(Logs, ALinearLayerHasOneKeyFromALogAndFromCsv) {
  const std::vector<std::string> csv =
      ReadText("m,n,k,trans_b,dtype,epilogue\n32,1024,4096,1,bf16,bias\n");
  EXPECT_THAT(csv, ElementsAre(HasSubstr("matmul m=")));
  EXPECT_EQ(ReadText(kLinear), csv);
  EXPECT_EQ(ReadText(std::string(300'000, '.') + "\nepoch 1\n" + kLinear + "loss 0.5\n"), csv);
}

TEST(Logs, ACallThatCameThroughCublasIsTheSameProblem) {
  EXPECT_EQ(
      ReadText(absl::StrReplaceAll(kLinear, {{"transa=OP_T", "transa=OP_T smCountTarget=132"}})),
      ReadText(kLinear));
}

TEST(Logs, PointersGiveTheAlignment) {
  EXPECT_THAT(ReadText(absl::StrReplaceAll(kLinear, {{"0X7F0001000000", "0X7F0001000010"}})),
              ElementsAre(HasSubstr("align=16")));
}

TEST(Logs, WhatIsNotUnderstoodIsReportedAndTheRestGoesOn) {
  EXPECT_THAT(
      ReadText(absl::StrReplaceAll(kLinear, {{"transa=", "aScaleMode=VEC32_UE8M0 transa="}}) +
               std::string(kLinear, 200) + "\n" + kLinear),
      ElementsAre(HasSubstr("in:1: it cannot be tuned: its types are block-scaled"),
                  HasSubstr("cut off"), HasSubstr("matmul m=")));
}

TEST(Logs, XlasKeysMaySpanLinesOrBeCutOff) {
  const std::string log = Contents(SourcePath("tests/data/logs/misses.log"));
  EXPECT_THAT(ReadText(log), ElementsAre("it is a fusion", HasSubstr(": conv")));
  EXPECT_THAT(ReadText(log.substr(0, log.size() - 30)),
              ElementsAre("it is a fusion", HasSubstr("cut off")));
}

}  // namespace
}  // namespace autotune
