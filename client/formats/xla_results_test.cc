#include "client/formats/xla_results.h"

#include "client/formats/read_for_test.h"

namespace autotune {
namespace {

std::string Rewritten(const std::string& file, bool text) {
  std::istringstream stream(file);
  std::string out = XlaResultsHeader(text);
  Must(ReadProblems(stream, "in", {}, [&](const Input& input) {
    out += Must(XlaResultsEntry(Must(input.xla_key), Must(input.xla_result), text));
    return absl::OkStatus();
  }));
  return out;
}

TEST(XlaResults, TextAndBinaryHoldTheSameProblems) {
  const std::string text = Contents(SourcePath("tests/data/results/accepted.textproto"));
  EXPECT_THAT(ReadText(text), ElementsAre(HasSubstr(": conv"), HasSubstr(": matmul")));
  const std::string binary = Rewritten(text, false);
  EXPECT_EQ(ReadText(binary), ReadText(text));
  EXPECT_EQ(Rewritten(binary, false), binary);
  EXPECT_THAT(Rewritten(binary, true),
              HasSubstr("gemm { algorithm: 77 autotune_workspace_size: 1048576 }"));
}

TEST(XlaResults, AFileThatIsCutOffSaysSo) {
  const std::string text = Contents(SourcePath("tests/data/results/accepted.textproto"));
  for (const std::string& file : {text, Rewritten(text, false)}) {
    EXPECT_THAT(ReadText(file.substr(0, file.size() - 20)),
                ElementsAre(HasSubstr(": conv"), HasSubstr("cut off")));
  }
}

}  // namespace
}  // namespace autotune
