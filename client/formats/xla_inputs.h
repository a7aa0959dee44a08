// Turns HLO text and XLA's keys into inputs.
#ifndef AUTOTUNE_CLIENT_FORMATS_XLA_INPUTS_H_
#define AUTOTUNE_CLIENT_FORMATS_XLA_INPUTS_H_

#include <string>

#include "absl/status/status.h"
#include "autotune/frameworks/xla/module.h"
#include "autotune/v1/xla.pb.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

// `where` is the key's place in its file, and prefixes any error.
Input InputOfKey(v1::XlaKey key, const std::string& where);

bool IsHlo(absl::string_view head);

// Finds XLA's library calls in the lines of a file: in modules, or quoted within other text. Their
// keys have no device and no version.
class HloReader {
 public:
  HloReader(const TextFile& file, const InputSink& sink);

  absl::Status AddLine(absl::string_view line, int64_t number);
  // Ends the open call. Call it when text of another kind comes next.
  absl::Status Break() { return Located(scanner_.Finish()); }
  absl::Status Finish();

 private:
  absl::Status Take(int64_t line, const std::string& name, const absl::StatusOr<xla::Call>& call);
  absl::Status AddPiece(absl::string_view piece, int64_t number);
  absl::Status Located(const absl::Status& status) const;

  const TextFile& file_;
  const InputSink& sink_;
  absl::Status sunk_;
  xla::ModuleScanner scanner_;
};

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_XLA_INPUTS_H_
