// Reads and writes an HLO instruction's backend_config. It reads the older spellings too.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_CONFIG_H_
#define AUTOTUNE_FRAMEWORKS_XLA_CONFIG_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/xla.pb.h"

namespace autotune::xla {

// Holds the fields that define a problem. An enum is its name, or its number as text.
struct Config {
  // The config has some field about a convolution's fusion.
  bool has_fusion = false;
  std::string activation = "kNone";
  double result_scale = 1;
  double side_scale = 0;
  double leaky_slope = 0;
  bool reordered_filter = false;

  double beta = 0;
  std::string epilogue = "DEFAULT";
  std::vector<int64_t> lhs_contracting, rhs_contracting, lhs_batch, rhs_batch;
  std::vector<std::string> operand_precision;
  std::string precision_algorithm = "ALG_UNSET";
  bool amax_output = false;
  int64_t scale_mode = 0;
};

// `attribute` is JSON, bare or as a quoted string, or empty.
absl::StatusOr<Config> ParseConfig(absl::string_view attribute);

// Returns the config as a key has it: with sorted fields, and without what tuning sets.
absl::StatusOr<std::string> UntunedConfig(absl::string_view attribute);

// Returns the instruction's config, or a new one if `attribute` is empty, with `result` in it.
absl::StatusOr<std::string> TunedConfig(absl::string_view attribute, const Problem& problem,
                                        const v1::XlaResult& result);

// Returns whether the instruction's config holds `result`.
bool Carries(absl::string_view attribute, const v1::XlaResult& result);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_CONFIG_H_
