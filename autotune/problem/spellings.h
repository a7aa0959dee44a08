// The other words that people use for types, directions and layouts.
//
// Each line of spellings.txt has our own word, followed by its synonyms. The Python client reads
// the same file. Both functions are thread-safe.
#ifndef AUTOTUNE_PROBLEM_SPELLINGS_H_
#define AUTOTUNE_PROBLEM_SPELLINGS_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace autotune {

// Returns our own word for a lower-case synonym, as "f16" for "half". Any other word is unchanged.
std::string OwnSpelling(absl::string_view word);
// Returns one of our own words, followed by its synonyms.
std::vector<std::string> SpellingsOf(absl::string_view own);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_SPELLINGS_H_
