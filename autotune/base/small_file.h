// Reads the whole of a certificate, a key or a file of tokens, without its byte order mark. A file
// that is unreadable or larger than 1 MiB is INVALID_ARGUMENT.
#ifndef AUTOTUNE_BASE_SMALL_FILE_H_
#define AUTOTUNE_BASE_SMALL_FILE_H_

#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>

#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {

inline absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  constexpr size_t kMaxBytes = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxBytes + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad()) return Invalid(Printable(path), ": ", std::strerror(errno));
  if (text.size() > kMaxBytes)
    return Invalid(Printable(path), ": the file is larger than the limit of ",
                   FormatBytes(kMaxBytes));
  return std::string(WithoutByteOrderMark(text));
}

}  // namespace autotune

#endif  // AUTOTUNE_BASE_SMALL_FILE_H_
