// Gives the names and sizes of element types. All functions are thread-safe.
#ifndef AUTOTUNE_PROBLEM_DATA_TYPE_H_
#define AUTOTUNE_PROBLEM_DATA_TYPE_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "autotune/v1/problem.pb.h"

namespace autotune {

// Returns the name that keys use, such as "bf16", or "?" for a value outside the enum.
std::string TypeName(v1::DataType type);

// Returns 0 for a value outside the enum.
int TypeBytes(v1::DataType type);

// Takes the key names and the frameworks' spellings ("float16", "half", "int8"), in any case.
absl::StatusOr<v1::DataType> ParseType(absl::string_view text);

inline bool IsFp8(v1::DataType type) { return type == v1::F8E4M3 || type == v1::F8E5M2; }
inline bool IsComplex(v1::DataType type) { return type == v1::C64 || type == v1::C128; }

inline v1::DataType TypeOr(v1::DataType type, v1::DataType fallback) {
  return type == v1::DATA_TYPE_UNSPECIFIED ? fallback : type;
}

// Returns the type that sums of `input` are kept in, unless the problem says otherwise.
v1::DataType DefaultComputeType(v1::DataType input);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_DATA_TYPE_H_
