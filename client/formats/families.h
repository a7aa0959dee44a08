// Reads families of problems, in which a size is a range or a list. All functions are thread-safe.
#ifndef CLIENT_FORMATS_FAMILIES_H_
#define CLIENT_FORMATS_FAMILIES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "autotune/v1/service.pb.h"
#include "client/formats/fields.h"
#include "client/formats/input.h"

namespace autotune {

// Returns whether a cell or a flag is a range or a list. "128,256" is one number, as a spreadsheet
// groups its digits, but "128,256," and "64,128,256" are lists.
bool IsSeveralSizes(absl::string_view text, char decimal_mark = '.');

// Returns one input, or one for each member of the family. An error is in an input's `problem`.
std::vector<Input> InputsFromFields(ProblemKind kind, const Fields& fields,
                                    const Defaults& defaults, char decimal_mark = '.');

// Parses a Problem in JSON that has a string such as "1..512" for a size, or else returns nothing.
std::optional<absl::StatusOr<v1::Family>> FamilyFromJson(const std::string& json);

}  // namespace autotune

#endif  // CLIENT_FORMATS_FAMILIES_H_
