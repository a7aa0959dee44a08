#include "tests/support/testing.h"

#include <google/protobuf/text_format.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/formats/reader.h"

namespace autotune {

::testing::AssertionResult Fails(const absl::Status& status, Code code, const std::string& part) {
  if (status.code() == code && absl::StrContains(status.message(), part))
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << "expected " << code << " with \"" << part << "\", got " << status;
}

absl::StatusOr<Problem> TryProblem(const std::string& fields) {
  Fields parsed;
  for (const absl::string_view word : absl::StrSplit(fields, ' ', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> field = absl::StrSplit(word, '=');
    parsed[field.first] = field.second;
  }
  return ProblemFromFields(parsed.contains("m") ? ProblemKind::kMatmul : ProblemKind::kConvolution,
                           parsed, {});
}

void ParseText(const std::string& text, google::protobuf::Message& message) {
  if (!google::protobuf::TextFormat::ParseFromString(text, &message))
    throw std::runtime_error("bad proto: " + text);
}

std::string SourcePath(const std::string& relative) {
  const char* root = std::getenv("AUTOTUNE_SOURCE_DIR");
  return std::filesystem::path(root != nullptr ? root : AUTOTUNE_SOURCE_DIR) / relative;
}

std::string Contents(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path.string());
  return (std::ostringstream() << file.rdbuf()).str();
}

std::vector<Problem> Forms(ProblemKind kind) {
  std::vector<Problem> forms;
  const char* file =
      kind == ProblemKind::kMatmul ? "tests/data/matmul_forms.csv" : "tests/data/conv_forms.csv";
  Must(ReadProblemFiles({SourcePath(file)}, {}, [&](const Input& input) {
    forms.push_back(Must(input.problem));
    return absl::OkStatus();
  }));
  return forms;
}

std::vector<Problem> AllForms() {
  std::vector<Problem> forms = Forms(ProblemKind::kConvolution);
  for (Problem& matmul : Forms(ProblemKind::kMatmul)) forms.push_back(std::move(matmul));
  return forms;
}

TempFolder::TempFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "autotune-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a folder");
  path_ = pattern;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace autotune
