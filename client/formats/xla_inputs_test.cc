#include "client/formats/read_for_test.h"

namespace autotune {
namespace {

constexpr const char* kCall =
    R"(c = (f16[2,7,7,16]{3,2,1,0}, u8[0]{0}) custom-call(x, w), window={size=3x3},
      dim_labels=b01f_o01i->b01f,
      custom_call_target="__cudnn$convForward", metadata={op_name="a } in a \"name\""}
)";

std::string Computation(const std::string& header, int batch = 2) {
  return header + " {\n  x = f16[" + std::to_string(batch) +
         ",9,9,8]{3,2,1,0} parameter(0)\n  w = f16[16,3,3,8]{3,2,1,0} parameter(1)\n  ROOT " +
         kCall + "}\n";
}

TEST(Hlo, CallsAreFoundInEveryComputationAndAcrossLines) {
  const std::string expected = "c: " + ProblemOf("n=2 c=8 k=16 h=9 w=9 r=3 s=3 dtype=f16").key();
  EXPECT_THAT(ReadText("HloModule m\r\n\r\n" + Computation("body") + Computation("ENTRY main")),
              ElementsAre(expected, expected));
}

TEST(Hlo, ABadCallFailsAloneByLineAndName) {
  EXPECT_THAT(
      ReadText(Computation("first", 3) + "second {\n" + kCall + "}\n" + Computation("third")),
      ElementsAre(HasSubstr("in:4: c: "), HasSubstr("the operand \"x\" is unknown"),
                  HasSubstr("c: conv")));
}

TEST(Hlo, ABareCublasGemmInTheOlderSpelling) {
  EXPECT_THAT(
      ReadText(
          R"(%gemm.1 = f16[8,16]{1, 0} custom-call(f16[8,32]{1,0} %a, f16[32,16]{1,0} %b), custom_call_target="__cublas$gemm", )"
          R"(backend_config="{\"beta\":0,\"dot_dimension_numbers\":{\"lhs_contracting_dimensions\":[\"1\"],\"rhs_contracting_dimensions\":[\"0\"]}}")"),
      ElementsAre("gemm.1: " + ProblemOf("m=8 n=16 k=32 dtype=f16").key()));
}

TEST(Hlo, NestingAndSizeAreLimited) {
  const std::string start =
      "c = f16[1] custom-call(), custom_call_target=\"__cublas$gemm\", backend_config=";
  EXPECT_THAT(ReadText(start + std::string(100'000, '{')), ElementsAre(HasSubstr("limit")));
  EXPECT_THAT(ReadText(start + std::string(2 << 20, 'x')), ElementsAre(HasSubstr("limit")));
}

}  // namespace
}  // namespace autotune
