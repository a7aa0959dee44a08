// Reads an export, which has one autotune.v1.Record as JSON on each line. The sink runs on the
// caller's thread, and gets a bad line as an error in place of the record.

#ifndef CLIENT_FORMATS_RECORDS_H_
#define CLIENT_FORMATS_RECORDS_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"

namespace autotune {

// The sink gets "file:line" and the encoded record. An error from the sink stops the reading.
using RecordSink =
    std::function<absl::Status(const std::string& where, absl::StatusOr<std::string> record)>;

// The path "-" means standard input.
absl::Status ReadRecords(const std::string& path, const RecordSink& sink);

}  // namespace autotune

#endif  // CLIENT_FORMATS_RECORDS_H_
