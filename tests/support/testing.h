// What the unit tests share.
#ifndef AUTOTUNE_TESTS_SUPPORT_TESTING_H_
#define AUTOTUNE_TESTS_SUPPORT_TESTING_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <ostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "client/formats/fields.h"

namespace autotune {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Code = absl::StatusCode;

// An error fails the test.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename T>
T Must(absl::StatusOr<T> value) {
  Must(value.status());
  return *std::move(value);
}
template <typename T>
T Must(std::optional<T> value) {
  if (!value) throw std::runtime_error("the value is missing");
  return *std::move(value);
}

// EXPECT_TRUE(Fails(status, Code::kNotFound, "part of the message"));
::testing::AssertionResult Fails(const absl::Status& status, Code code,
                                 const std::string& part = "");
template <typename T>
::testing::AssertionResult Fails(const absl::StatusOr<T>& value, Code code,
                                 const std::string& part = "") {
  return Fails(value.status(), code, part);
}

// From fields such as "n=1 c=8 k=8 h=4 r=3". One with `m` is a matmul.
absl::StatusOr<Problem> TryProblem(const std::string& fields);
inline Problem ProblemOf(const std::string& fields) { return Must(TryProblem(fields)); }

void ParseText(const std::string& text, google::protobuf::Message& message);
template <typename Message>
Message Proto(const std::string& text) {
  Message message;
  ParseText(text, message);
  return message;
}

// A file of the source tree, or of $AUTOTUNE_SOURCE_DIR.
std::string SourcePath(const std::string& relative);
std::string Contents(const std::filesystem::path& path);

// One of each convolution or matmul form, from tests/data.
std::vector<Problem> Forms(ProblemKind kind);
std::vector<Problem> AllForms();
inline std::string FormName(const ::testing::TestParamInfo<Problem>& info) {
  return info.param.name();
}
inline void PrintTo(const Problem& problem, std::ostream* out) { *out << problem.key(); }

class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace autotune

#endif  // AUTOTUNE_TESTS_SUPPORT_TESTING_H_
