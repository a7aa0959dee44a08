#include "client/run/translate.h"

#include "tests/support/testing.h"

namespace autotune::run {
namespace {

TEST(Translate, AConvolutionsCallGivesItsProblemBack) {
  for (const char* shape :
       {"n=2 c=8 k=16 h=9 w=7 r=3 s=2 stride=2 pad_h=1", "n=1 c=1 k=1 h=1 w=5 r=1 s=1",
        "n=2 c=64 k=32 h=4 w=4 r=1 s=1", "n=2 c=8 k=8 groups=8 h=5 w=5 r=3 s=3",
        "n=1 c=4 k=4 d=3 h=3 w=3 t=1 r=2 s=1 dtype=bf16", "n=3 c=4 k=2 h=8 r=3 tf32=1"}) {
    for (const char* form :
         {" layout=nchw", " layout=nhwc direction=dgrad", " layout=nhwc direction=wgrad"}) {
      const Problem problem = Must(TryProblem(std::string(shape) + form));
      const std::optional<Problem> back =
          ProblemOf(GraphOf(problem.convolution()), problem.convolution().allow_tf32());
      EXPECT_EQ(back ? back->key() : "", problem.key());
    }
  }
}

TEST(Translate, ATensorWithGapsIsNoProblem) {
  wire::ConvolutionGraph call =
      GraphOf(Must(TryProblem("n=2 c=8 k=8 h=4 w=4 r=1 s=1")).convolution());
  EXPECT_TRUE(ProblemOf(call, false));
  call.mutable_input()->set_strides(0, 2 * call.input().strides(0));
  EXPECT_FALSE(ProblemOf(call, false));
}

TEST(Translate, AKnobBeyondTheAlgorithmsBytesNeverReachesTheProgram) {
  const auto offer_with = [](int knob) {
    return OfferOf(Proto<v1::Offer>(absl::StrCat(
        "problem { matmul {} } algorithm { tuning_knobs { key: ", knob, " value: 5 } }")));
  };
  EXPECT_EQ(offer_with(8).value_or(wire::LibraryReply::Offer()).knobs().at(0).bytes(), 2);
  EXPECT_EQ(offer_with(115).value_or(wire::LibraryReply::Offer()).knobs().at(0).number(), 15);
  EXPECT_FALSE(offer_with(116));
}

}  // namespace
}  // namespace autotune::run
