// Exports: one autotune.v1.Record as JSON on each line.

#ifndef CLIENT_FORMATS_RECORDS_H_
#define CLIENT_FORMATS_RECORDS_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/record.pb.h"

namespace autotune {

// Takes "file:line", and the record or why the line is none. An error from it stops the reading.
using RecordSink =
    std::function<absl::Status(const std::string& where, absl::StatusOr<v1::Record> record)>;

// "-" is standard input.
absl::Status ReadRecords(const std::string& path, const RecordSink& sink);

}  // namespace autotune

#endif  // CLIENT_FORMATS_RECORDS_H_
