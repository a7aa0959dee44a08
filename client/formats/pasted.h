// Undoes what terminals, loggers, notebooks and web pages do to a program's output.
#ifndef CLIENT_FORMATS_PASTED_H_
#define CLIENT_FORMATS_PASTED_H_

#include <string>

#include "absl/strings/string_view.h"

namespace autotune {

// Returns the line without colours, progress bars, a logger's prefix and one level of escaping. A
// string literal may turn into several lines. The result points into `line` or into `buffer`.
absl::string_view AsPrinted(absl::string_view line, std::string& buffer);

}  // namespace autotune

#endif  // CLIENT_FORMATS_PASTED_H_
