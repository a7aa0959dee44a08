// Reads the files of XLA's newer cache.
#ifndef CLIENT_FORMATS_XLA_CACHE_FILE_H_
#define CLIENT_FORMATS_XLA_CACHE_FILE_H_

#include "absl/status/status.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

// Returns whether the file is one entry of a cache folder, or a whole cache in binary or as text.
bool IsXlaCache(absl::string_view head);
// The cache's keys are fingerprints, so each input counts as a fusion. The text form is refused.
absl::Status ReadXlaCache(TextFile& file, const InputSink& sink);

}  // namespace autotune

#endif  // CLIENT_FORMATS_XLA_CACHE_FILE_H_
