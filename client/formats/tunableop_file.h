// Reads the files of PyTorch's TunableOp: its untuned calls, and its results.

#ifndef CLIENT_FORMATS_TUNABLEOP_FILE_H_
#define CLIENT_FORMATS_TUNABLEOP_FILE_H_

#include "absl/status/status.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

bool IsTunableOpFile(absl::string_view head);
// The algorithms and the times of a results file are passed over.
absl::Status ReadTunableOpFile(TextFile& file, const InputSink& sink);

}  // namespace autotune

#endif  // CLIENT_FORMATS_TUNABLEOP_FILE_H_
