// Reads and writes XLA's autotune-results files, text and binary, an entry at a time. The functions
// keep no state between calls.
#ifndef AUTOTUNE_CLIENT_FORMATS_XLA_RESULTS_H_
#define AUTOTUNE_CLIENT_FORMATS_XLA_RESULTS_H_

#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/xla.pb.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

bool IsXlaResults(absl::string_view head);
absl::Status ReadXlaResults(TextFile& file, const InputSink& sink);

// XLA tells the two encodings apart by the file's name.
bool XlaReadsAsText(absl::string_view path);

// A file is its header, and then any number of entries.
std::string XlaResultsHeader(bool text);
absl::StatusOr<std::string> XlaResultsEntry(const v1::XlaKey& key,
                                            const v1::EncodedXlaResult& result, bool text);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_XLA_RESULTS_H_
