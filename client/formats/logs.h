// Logs in which a program's own output may stand between the lines that count: cuBLASLt's calls,
// and the keys that XLA missed.
#ifndef AUTOTUNE_CLIENT_FORMATS_LOGS_H_
#define AUTOTUNE_CLIENT_FORMATS_LOGS_H_

#include "absl/status/statusor.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

bool IsLog(absl::string_view head);

// Returns whether any line was of either kind.
absl::StatusOr<bool> ReadLog(TextFile& file, const InputSink& sink);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_LOGS_H_
