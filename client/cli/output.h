// Standard output is for results, and standard error for everything else.
#ifndef AUTOTUNE_CLIENT_CLI_OUTPUT_H_
#define AUTOTUNE_CLIENT_CLI_OUTPUT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "autotune/base/json.h"
#include "autotune/v1/record.pb.h"
#include "autotune/v1/service.pb.h"
#include "client/cli/table.h"
#include "client/formats/input.h"

namespace autotune::cli {

// Returns the width of the terminal on `fd`, or else $COLUMNS, or else 100.
int TerminalWidth(int fd);

void Print(absl::string_view text);
void Print(const Table& table);
void PrintJson(const google::protobuf::Message& message);
// Prints `members`, as in `"name":value`, before the message's own. Neither may be empty.
void PrintJson(const std::string& members, const google::protobuf::Message& message);
void PrintParagraph(const std::string& text, Tone tone = Tone::kPlain);
// Writes the file atomically, or to standard output if `path` is empty or "-".
absl::Status WriteOut(const std::string& path, absl::string_view text);
// Prints the message as one printable line on standard error.
void Complain(absl::string_view message);

// Returns the answer that stands for an input that could not be read or answered.
v1::Answer FailedAnswer(const Input& input, const absl::Status& error);

// Prints the error on standard error and, with `json`, prints its FailedAnswer too.
void ReportFailure(bool json, const Input& input, const absl::Status& error);

// Returns whether a call about one valid problem failed for a reason that the next would meet too.
bool ConcernsEveryProblem(const absl::Status& status);

// Returns the JSON members `name` and `key` of a valid input.
std::string IdentityJson(const Input& input);

// Returns the input's name or, if it has none, its shape.
std::string Label(const Input& input);

// Returns a text like "cudnn 9.19.0".
std::string LibraryText(const v1::Library& library);

std::string Label(const v1::Problem& problem);
// Returns a word like "stored".
std::string SourceWord(v1::Source source);
// Returns a text like "1.25x" or "0.0031x".
std::string SpeedupText(double speedup);
// The cell has a colour if the speedup or the slowdown is more than noise.
Table::Cell SpeedupCell(double speedup);
// These three are blank if the answer has no such time.
std::string TimeText(const v1::Answer& answer);
std::string DefaultTimeText(const v1::Answer& answer);
Table::Cell GainCell(const v1::Answer& answer);
// Returns "slower than the library's first pick, at 8.00 us" if so beyond noise, or else "".
std::string LossText(const v1::Answer& answer);
// Returns a text like "45s", "12m", "3h" or "20d".
std::string AgeText(int64_t since_unix_s);
// Returns a text like "2026-12-25 17:08 UTC".
std::string DateText(int64_t unix_s);
// Returns `cells` characters, of which the share `part` / `whole` are "#" and the others `rest`.
std::string Bar(double part, double whole, int cells, char rest);

// Collects remarks on the rows of a table, and prints each remark once, under a number.
class Footnotes {
 public:
  // Returns the cell for a row with these remarks.
  Table::Cell Mark(const std::vector<std::string>& remarks);
  void Print() const;

 private:
  std::vector<std::string> remarks_;
};
// Returns the caveats of an answer, each as a sentence.
std::vector<std::string> CaveatsOf(const v1::Answer& answer);

void PrintRule(const v1::Rule& rule);

}  // namespace autotune::cli

#endif  // AUTOTUNE_CLIENT_CLI_OUTPUT_H_
