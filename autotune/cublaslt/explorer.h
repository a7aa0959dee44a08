#ifndef AUTOTUNE_CUBLASLT_EXPLORER_H_
#define AUTOTUNE_CUBLASLT_EXPLORER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "autotune/cublaslt/capabilities.h"
#include "autotune/cublaslt/planner.h"
#include "autotune/problem/algorithm.h"

namespace autotune::cublaslt {

// Asks cuBLASLt about one matmul, and turns ids and knobs into candidates. The const calls are
// thread-safe. The arguments must outlive the explorer.
class Explorer {
 public:
  Explorer(const Descriptors& descriptors, const Context& context)
      : descriptors_(descriptors), context_(context) {}

  struct Query {
    uint64_t workspace_limit;
    uint32_t reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK;
    // If set, only this id is suggested. Learn must have accepted it.
    std::optional<int64_t> id;
    // If set, these descriptors replace the problem's own.
    const Descriptors* descriptors = nullptr;
  };
  // Returns the heuristic's suggestions, best first. Their workspace sizes are not set.
  absl::StatusOr<std::vector<v1::AlgorithmProto>> Suggest(const Query& query) const;

  // Learns what the id offers. Returns whether the id is new and takes the problem's types.
  bool Learn(int64_t id);
  // Returns null for an id that cannot be swept: its numerics or its alignment rule it out, or the
  // library does not say what it offers.
  const Capabilities* Sweepable(int64_t id) const;
  // Returns whether the library failed to say what some id offers.
  bool missed_any() const { return missed_any_; }

  struct Valid {
    v1::Candidate candidate;
    // The kernel's blocks fill the GPU this many times.
    double waves;
  };
  // Returns nothing unless the id is known and AlgoCheck passes the config.
  std::optional<Valid> Try(int64_t id, const Knobs& knobs) const;

 private:
  const Descriptors& descriptors_;
  const Context& context_;
  std::map<int64_t, Capabilities> ids_;
  bool missed_any_ = false;
};

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_EXPLORER_H_
