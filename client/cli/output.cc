#include "client/cli/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "autotune/base/text.h"
#include "client/formats/json_lines.h"

namespace autotune::cli {

int TerminalWidth(int fd) {
  int width = 80;
  if (winsize size{}; ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    width = size.ws_col;
  } else if (const char* columns = std::getenv("COLUMNS");
             columns != nullptr && !absl::SimpleAtoi(columns, &width)) {
    width = 80;
  }
  return std::clamp(width, 20, 1000);
}

void Print(absl::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void Print(const Table& table) {
  if (!table.empty()) Print(table.Render(TerminalWidth(STDOUT_FILENO)));
}

void PrintJson(const google::protobuf::Message& message) { Print(ToJson(message) + "\n"); }

void PrintJson(const std::string& members, const google::protobuf::Message& message) {
  Print(absl::StrCat("{", members, ",", ToJson(message).substr(1), "\n"));
}

void PrintParagraph(const std::string& text) {
  Print(Wrapped(Printable(text), 0, TerminalWidth(STDOUT_FILENO)));
}

void Complain(absl::string_view message) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s\n", Printable(message).c_str());
}

v1::Answer FailedAnswer(const Input& input, const absl::Status& error) {
  v1::Answer answer;
  answer.set_name(input.name);
  if (input.problem.ok()) answer.set_key(input.problem->key());
  answer.set_source(v1::SOURCE_MISSING);
  answer.set_error(std::string(error.message()));
  answer.set_error_code(error.raw_code());
  return answer;
}

void ReportFailure(bool json, const Input& input, const absl::Status& error) {
  Complain(absl::StrCat(input.problem.ok() ? Label(input) + ": " : "", error.message()));
  if (json) PrintJson(FailedAnswer(input, error));
}

bool ConcernsEveryProblem(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsInvalidArgument(status);
}

std::string IdentityJson(const Input& input) {
  return absl::StrCat(R"("name":)", JsonString(input.name), R"(,"key":)",
                      JsonString(input.problem->key()));
}

std::string Label(const Input& input) {
  if (!input.name.empty()) return input.name;
  return input.problem.ok() ? input.problem->Summary() : "?";
}

std::string LibraryText(const v1::Library& library) {
  return absl::StrCat(library.name(), " ", library.version());
}

}  // namespace autotune::cli
