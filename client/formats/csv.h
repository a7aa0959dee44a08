#ifndef AUTOTUNE_CLIENT_FORMATS_CSV_H_
#define AUTOTUNE_CLIENT_FORMATS_CSV_H_

#include "absl/status/status.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

// Returns whether a header of fields stands near the start, with commas, semicolons or tabs.
bool IsCsv(absl::string_view head);

// A bad header fails the file. A bad row fails alone.
absl::Status ReadCsv(TextFile& file, const Defaults& defaults, const InputSink& sink);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_CSV_H_
