#include "client/formats/text_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

// A fence is three or more backquotes or tildes, and perhaps the name of a language.
bool IsFence(absl::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  return (absl::StartsWith(line, "```") || absl::StartsWith(line, "~~~")) && line.size() < 32 &&
         line.find_first_of(",;=") == absl::string_view::npos;
}

}  // namespace

bool IsComment(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  return absl::StartsWith(line, "#") || absl::StartsWith(line, "//");
}

absl::string_view WithoutPreamble(absl::string_view text) {
  for (;;) {
    text = absl::StripLeadingAsciiWhitespace(text);
    const absl::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!IsComment(line) && !IsFence(line)) return text;
    text.remove_prefix(line.size());
  }
}

TextFile::TextFile(std::istream& stream, absl::string_view name)
    : stream_(stream), name_(Printable(name)) {
  Fill();
  buffer_.erase(0, buffer_.size() - WithoutByteOrderMark(buffer_).size());
}

bool TextFile::Fill() {
  buffer_.erase(0, position_);
  position_ = 0;
  const size_t held = buffer_.size();
  buffer_.resize(held + kHeadBytes);
  stream_.read(&buffer_[held], kHeadBytes);
  buffer_.resize(held + stream_.gcount());
  return buffer_.size() > held;
}

absl::StatusOr<bool> TextFile::ReadLine(absl::string_view& line) {
  constexpr size_t kLookAheadBytes = 1024;
  size_t length = 0;
  // One byte past the line's end must be in view, since a CR may be half of a CRLF.
  do {
    const absl::string_view rest = absl::string_view(buffer_).substr(position_);
    // Looking ahead for an LF must not take long in a file that has only CRs.
    for (size_t end = length; length == end && end < rest.size();) {
      const absl::string_view ahead = rest.substr(length, kLookAheadBytes);
      const absl::string_view to_lf = ahead.substr(0, ahead.find('\n'));
      end = length + ahead.size();
      length += std::min(to_lf.find('\r'), to_lf.size());
    }
    if (length > kMaxLineBytes) {
      return Invalid(Where(line_number_ + 1), ": the line is longer than the limit of ",
                     FormatBytes(kMaxLineBytes));
    }
  } while (position_ + length + 1 >= buffer_.size() && Fill());
  if (stream_.bad()) return Invalid(name_, ": reading failed");
  if (position_ >= buffer_.size()) return false;
  line = absl::string_view(buffer_).substr(position_, length);
  if (IsFence(line)) line = {};
  position_ += length;
  position_ =
      std::min(buffer_.size(), position_ + (buffer_.compare(position_, 2, "\r\n") == 0 ? 2 : 1));
  ++line_number_;
  return true;
}

absl::string_view TextFile::ReadBytes(size_t most) {
  if (position_ == buffer_.size()) Fill();
  const absl::string_view bytes = absl::string_view(buffer_).substr(position_, most);
  position_ += bytes.size();
  return bytes;
}

std::string TextFile::Where(int64_t line) const { return absl::StrCat(name_, ":", line); }

}  // namespace autotune
