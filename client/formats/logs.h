// Reads logs in which calls stand among other output: HLO, XLA's messages and missed keys,
// cuBLASLt's log, PyTorch's errors, TunableOp's entries and problems as JSON, in any mix.
#ifndef AUTOTUNE_CLIENT_FORMATS_LOGS_H_
#define AUTOTUNE_CLIENT_FORMATS_LOGS_H_

#include "absl/status/statusor.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

bool IsLog(absl::string_view head);

// Returns whether any line was of one of those kinds.
absl::StatusOr<bool> ReadLog(TextFile& file, const Defaults& defaults, const InputSink& sink);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_LOGS_H_
