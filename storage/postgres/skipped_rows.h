// Logs and counts the rows of the cluster that this daemon cannot use. They are passed over, so
// that they harm nothing else. Thread-safe.
#ifndef STORAGE_POSTGRES_SKIPPED_ROWS_H_
#define STORAGE_POSTGRES_SKIPPED_ROWS_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace google::protobuf {
class MessageLite;
}

namespace autotune::cluster {

// Names the row in the log, the first time. `row` is like "autotuned_jobs id=7".
void SkipRow(const std::string& row, absl::string_view why);
// Merges `bytes` into `message`, or skips the row and returns false.
bool ReadOrSkip(const std::string& row, const std::string& bytes,
                google::protobuf::MessageLite& message);
// Returns how many rows this process has skipped.
int64_t SkippedRows();

}  // namespace autotune::cluster

#endif  // STORAGE_POSTGRES_SKIPPED_ROWS_H_
