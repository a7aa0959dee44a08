// Reads problems and XLA's keys as JSON, one to a line. It keeps no state between calls.
#ifndef AUTOTUNE_CLIENT_FORMATS_JSON_LINES_H_
#define AUTOTUNE_CLIENT_FORMATS_JSON_LINES_H_

#include <string>

#include "absl/status/status.h"
#include "autotune/base/json.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

bool IsJsonLines(absl::string_view head);

// Each line is an autotune.v1.Problem, or an XlaKey. A bad line fails alone.
absl::Status ReadJsonLines(TextFile& file, const Defaults& defaults, const InputSink& sink);
absl::Status ReadJsonLine(absl::string_view line, const std::string& where,
                          const Defaults& defaults, const InputSink& sink);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_JSON_LINES_H_
