#ifndef CLIENT_CLI_ANSWER_TABLE_H_
#define CLIENT_CLI_ANSWER_TABLE_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "client/cli/output.h"

namespace autotune::cli {

// Prints answers as JSON as they come, or at the end as a table with one line for each problem and
// a total. Errors go to standard error, each once.
class AnswerTable {
 public:
  explicit AnswerTable(bool json) : json_(json) {}

  void Add(const Input& input, const v1::Answer& answer);
  // Returns whether every problem has an algorithm.
  bool Finish();

 private:
  void NoteError(const Input& input, const v1::Answer& answer, bool is_new);
  void PrintSummary() const;

  const bool json_;
  bool complete_ = true;
  Table table_{{{"problem"},
                {"source"},
                {"default", Table::kNumber},
                {"tuned", Table::kNumber},
                {"gain", Table::kNumber},
                {"TFLOP/s", Table::kExtra},
                {"workspace", Table::kExtra},
                {"algorithm", Table::kBrief},
                {"notes"}}};
  Footnotes footnotes_;
  absl::flat_hash_set<std::pair<std::string, std::string>> shown_;
  // These count the problems that have each error, and each source.
  std::map<std::string, int64_t> errors_;
  std::map<std::string, int64_t> sources_;
  std::string device_;
  std::set<std::string> libraries_;
  // These sum over every call that has both a default time and a tuned time.
  int64_t timed_ = 0;
  bool weighted_ = false;
  double default_time_us_ = 0;
  double time_us_ = 0;
};

}  // namespace autotune::cli

#endif  // CLIENT_CLI_ANSWER_TABLE_H_
