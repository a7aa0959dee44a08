// Spells a problem as command-line flags, which is the inverse of fields.h. Thread-safe.
#ifndef CLIENT_FORMATS_SPELLING_H_
#define CLIENT_FORMATS_SPELLING_H_

#include <string>

#include "autotune/problem/problem.h"

namespace autotune {

// Returns flags such as "matmul --m 32 --n 4096 --k 4096 --trans-b --dtype bf16", or "" if no flags
// give exactly that problem.
std::string FlagsOf(const Problem& problem);

}  // namespace autotune

#endif  // CLIENT_FORMATS_SPELLING_H_
