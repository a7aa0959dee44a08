#ifndef CLIENT_FORMATS_FOREIGN_H_
#define CLIENT_FORMATS_FOREIGN_H_

#include <string>

#include "absl/strings/string_view.h"

namespace autotune {

// Recognizes well-known kinds of file that hold no problems. Returns what the file is and what to
// do with it, or "" for any other file.
std::string ForeignKind(absl::string_view head);

// Recognizes a line that names a call in a form that is not read. Returns what the line is part of,
// in the words of ForeignKind, or null.
const char* ForeignCallKind(absl::string_view line);

}  // namespace autotune

#endif  // CLIENT_FORMATS_FOREIGN_H_
