#include "client/formats/json_lines.h"

#include "client/formats/read_for_test.h"

namespace autotune {
namespace {

TEST(JsonLines, EveryFormComesBackTheSameWhateverTheDefaults) {
  for (const Problem& form : AllForms()) {
    EXPECT_THAT(ReadText(ToJson(form.proto()), {"f64", "chwn", "wgrad"}),
                ElementsAre(form.name() + ": " + form.key()));
  }
}

TEST(JsonLines, ABadLineFailsAlone) {
  EXPECT_THAT(ReadText("{\"matmul\":{\"m\":1,\"n\":1,\"kk\":1}}\r\n\n{\"name\":\n{"
                       "\"rowMajorMatmul\":{\"m\":1,\"n\":2,\"k\":3}}"),
              ElementsAre(::testing::AllOf(HasSubstr("in:1: "), HasSubstr("kk")),
                          HasSubstr("in:3: "), ": " + ProblemOf("m=1 n=2 k=3").key()));
}

}  // namespace
}  // namespace autotune
