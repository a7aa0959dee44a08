// HLO text, and XLA's keys as inputs.
#ifndef AUTOTUNE_CLIENT_FORMATS_XLA_INPUTS_H_
#define AUTOTUNE_CLIENT_FORMATS_XLA_INPUTS_H_

#include "absl/status/status.h"
#include "autotune/v1/xla.pb.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

// `where` goes before an error.
Input InputOfKey(v1::XlaKey key, const std::string& where);

bool IsHlo(absl::string_view head);

// Its keys have no device and no version.
absl::Status ReadHlo(TextFile& file, const InputSink& sink);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_XLA_INPUTS_H_
