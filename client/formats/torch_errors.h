// Reads the messages with which PyTorch reports a failed matmul or convolution.
#ifndef CLIENT_FORMATS_TORCH_ERRORS_H_
#define CLIENT_FORMATS_TORCH_ERRORS_H_

#include <string>

#include "absl/status/status.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"
#include "client/formats/text_file.h"

namespace autotune {

// Returns whether the text has the start of such a message.
bool IsTorchError(absl::string_view text);

class TorchErrorReader {
 public:
  TorchErrorReader(const TextFile& file, const Defaults& defaults, const InputSink& sink)
      : file_(file), defaults_(defaults), sink_(sink) {}

  absl::Status AddLine(absl::string_view line, int64_t number);
  // Ends the message that is open. More lines may follow.
  absl::Status Finish();

 private:
  const TextFile& file_;
  const Defaults& defaults_;
  const InputSink& sink_;
  // These hold the open message, which may span lines, and the place where it starts.
  std::string text_;
  std::string where_;
};

}  // namespace autotune

#endif  // CLIENT_FORMATS_TORCH_ERRORS_H_
