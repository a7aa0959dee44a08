#include "client/formats/records.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "autotune/base/json.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/v1/record.pb.h"
#include "client/formats/text_file.h"

namespace autotune {

absl::Status ReadRecords(const std::string& path, const RecordSink& sink) {
  std::ifstream stream;
  if (path != "-") stream.open(path, std::ios::binary);
  if (stream.fail()) return Invalid(Printable(path), ": ", std::strerror(errno));
  TextFile file(path == "-" ? std::cin : stream, path == "-" ? "stdin" : path);
  if (absl::StartsWith(file.Head(), "SQLite format")) {
    return Invalid(file.name(),
                   ": this is a store or a backup, and no export; start a daemon on it with --db");
  }
  if (absl::StrContains(file.Head(), '\0'))
    return Invalid(file.name(), ": this is not UTF-8 text; save it as UTF-8");
  for (absl::string_view line;;) {
    ASSIGN_OR_RETURN(const bool more, file.ReadLine(line));
    if (!more) return absl::OkStatus();
    // A record whose first byte was damaged must not pass for a comment.
    const bool is_comment = absl::StartsWith(line, "# ") || absl::StartsWith(line, "// ");
    if (absl::StripAsciiWhitespace(line).empty() || is_comment) continue;
    RETURN_IF_ERROR(sink(file.Where(), EncodedFromJson(line, v1::Record::default_instance())));
  }
}

}  // namespace autotune
