// Builds problems from named fields. One table defines both the CSV columns and the command-line
// flags. All functions are thread-safe, and an error means that the input is not a valid problem.
#ifndef AUTOTUNE_CLIENT_FORMATS_FIELDS_H_
#define AUTOTUNE_CLIENT_FORMATS_FIELDS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "autotune/problem/problem.h"

namespace autotune {

enum class ProblemKind : uint8_t { kConvolution, kMatmul };

struct FieldSpec {
  const char* name;
  const char* help;
  bool is_switch = false;
};
absl::Span<const FieldSpec> FieldsOf(ProblemKind kind);

// The defaults fill in what an input leaves out.
struct Defaults {
  std::string dtype = "f32";
  std::string layout = "nhwc";
  std::string direction = "forward";
  // If set, this replaces the batch size of every convolution.
  std::optional<int64_t> conv_batch;

  absl::Status Check() const;
};

// Maps a field's name to its trimmed text. An empty value counts as absent.
using Fields = std::map<std::string, std::string>;

absl::StatusOr<Problem> ProblemFromFields(ProblemKind kind, const Fields& fields,
                                          const Defaults& defaults, char decimal_mark = '.');

// Applies the defaults, and validates.
absl::StatusOr<Problem> CompleteProblem(v1::Problem description, const Defaults& defaults);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_FIELDS_H_
