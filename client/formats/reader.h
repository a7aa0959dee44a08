// Reads files of problems in the formats of docs/formats.md, which it tells apart by content. The
// sink gets each input on the caller's thread. A bad row reaches the sink as an input with an
// error, while a bad file or an error from the sink ends the reading and is returned.
//
//   std::vector<Problem> problems;
//   RETURN_IF_ERROR(ReadProblemFiles({"convs.csv"}, Defaults(), [&](const Input& input) {
//     if (input.problem.ok()) problems.push_back(*input.problem);
//     return absl::OkStatus();
//   }));
#ifndef AUTOTUNE_CLIENT_FORMATS_READER_H_
#define AUTOTUNE_CLIENT_FORMATS_READER_H_

#include <istream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"

namespace autotune {

// Returns INVALID_ARGUMENT if the stream is in no known format, or cannot be read to its end.
absl::Status ReadProblems(std::istream& stream, absl::string_view name, const Defaults& defaults,
                          const InputSink& sink);

// A path may be a folder, and "-" is standard input. A path that cannot be opened fails before
// anything is read.
absl::Status ReadProblemFiles(const std::vector<std::string>& paths, const Defaults& defaults,
                              const InputSink& sink);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_READER_H_
