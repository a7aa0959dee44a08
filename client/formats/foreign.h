#ifndef CLIENT_FORMATS_FOREIGN_H_
#define CLIENT_FORMATS_FOREIGN_H_

#include <string>

#include "absl/strings/string_view.h"

namespace autotune {

// Recognizes well-known kinds of file that hold no problems. Returns what the file is and what to
// do with it, or "" for any other file.
std::string ForeignKind(absl::string_view head);

}  // namespace autotune

#endif  // CLIENT_FORMATS_FOREIGN_H_
