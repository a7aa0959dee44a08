// Joins again the lines that a terminal or a web page has wrapped. A terminal breaks a line at its
// last column, even within a word. A page breaks it at a space, which is then lost.
#ifndef CLIENT_FORMATS_WRAPPED_LINES_H_
#define CLIENT_FORMATS_WRAPPED_LINES_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace autotune {

// It holds one line back, until it has seen whether the next one continues it.
class LineJoiner {
 public:
  // Takes a whole line, and the number of the line on which it starts.
  using Sink = std::function<absl::Status(absl::string_view line, int64_t number)>;

  explicit LineJoiner(Sink sink) : sink_(std::move(sink)) {}

  // `width` is the length that the line had on the screen, with any prefix that it has since lost.
  absl::Status Add(absl::string_view line, size_t width, int64_t number);
  // Passes on the line that is held back. More lines may follow.
  absl::Status Flush();

 private:
  bool Continues(absl::string_view line, size_t width);

  Sink sink_;
  // The held line is made of `pieces_` lines. The last of them starts at `last_piece_`.
  std::string held_;
  int64_t number_ = 0;
  int pieces_ = 0;
  size_t last_piece_ = 0;
  size_t last_width_ = 0;
  // This is known once two pieces in a row have been equally wide.
  size_t terminal_width_ = 0;
};

}  // namespace autotune

#endif  // CLIENT_FORMATS_WRAPPED_LINES_H_
