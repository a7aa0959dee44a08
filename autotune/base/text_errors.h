// Keeps the first error of protobuf's tokenizer or text parser, which would otherwise go to stderr.
#ifndef AUTOTUNE_BASE_TEXT_ERRORS_H_
#define AUTOTUNE_BASE_TEXT_ERRORS_H_

#include <google/protobuf/io/tokenizer.h>

#include <string>

#include "absl/strings/string_view.h"

namespace autotune {

struct TextErrors : google::protobuf::io::ErrorCollector {
  // Protocol Buffers 3.21 calls AddError, and newer ones RecordError. Each overrides only there.
  // NOLINTBEGIN(modernize-use-override)
  void AddError(int line, int column, const std::string& message) {
    RecordError(line, column, message);
  }
  void RecordError(int /*line*/, int /*column*/, absl::string_view message) {
    if (first.empty()) first = std::string(message);
  }
  // NOLINTEND(modernize-use-override)

  // The message is empty if there was no error.
  std::string first;
};

}  // namespace autotune

#endif  // AUTOTUNE_BASE_TEXT_ERRORS_H_
