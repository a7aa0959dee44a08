#ifndef AUTOTUNE_CLIENT_FORMATS_TEXT_FILE_H_
#define AUTOTUNE_CLIENT_FORMATS_TEXT_FILE_H_

#include <cstdint>
#include <istream>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace autotune {

// Returns whether the line starts with # or //.
bool IsComment(absl::string_view line);

// Returns the text from its first line that is no comment, no Markdown fence, and not blank.
absl::string_view WithoutPreamble(absl::string_view text);

// Reads a stream line by line, in bounded memory. The stream may be a pipe, and is not owned.
class TextFile {
 public:
  static constexpr size_t kHeadBytes = 256 << 10;
  static constexpr size_t kMaxLineBytes = 16 << 20;

  // `name` is for messages. A UTF-8 byte order mark is dropped.
  TextFile(std::istream& stream, absl::string_view name);

  // Returns the first kHeadBytes, to tell the format by. They are valid until a line is read.
  absl::string_view Head() const { return buffer_; }

  // Sets `line`, without its LF, CRLF or CR, until the next call. Returns false at the end. A
  // Markdown fence is read as an empty line.
  absl::StatusOr<bool> ReadLine(absl::string_view& line);

  // Returns up to `most` bytes, or none at the end. They are valid until the next call.
  absl::string_view ReadBytes(size_t most);

  const std::string& name() const { return name_; }
  int64_t line_number() const { return line_number_; }
  // Returns a place such as "convs.csv:7".
  std::string Where(int64_t line) const;
  std::string Where() const { return Where(line_number_); }

 private:
  bool Fill();

  std::istream& stream_;
  const std::string name_;
  std::string buffer_;
  size_t position_ = 0;
  int64_t line_number_ = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_TEXT_FILE_H_
