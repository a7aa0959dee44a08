// Finds the valid configs around one kernel, which is a tile, a stage count and a custom option of
// an id. No capability says which those are, so each is put to AlgoCheck. Thread-safe.
#ifndef AUTOTUNE_CUBLASLT_VARIANTS_H_
#define AUTOTUNE_CUBLASLT_VARIANTS_H_

#include <cstdint>
#include <set>
#include <vector>

#include "autotune/cublaslt/explorer.h"

namespace autotune::cublaslt {

// Returns the knobs of that kernel, unsplit and with no cluster.
Knobs PlainKernel(int64_t tile, int64_t stages, int64_t option);

// A shape is a kernel with one of the cluster shapes that it takes. The GPU has to load each such
// pair. The other knobs make *variants* of it, which need nothing more to be loaded.
struct Shape {
  int64_t id;
  Knobs knobs;
  // The unsplit kernel's blocks fill the GPU this many times.
  double waves;
};

class VariantFinder {
 public:
  // `explorer` must outlive the finder. `suggested` holds the library's own picks, whose settings
  // are tried on the other kernels too.
  VariantFinder(const Explorer& explorer, int64_t k, bool has_clusters,
                const std::vector<v1::AlgorithmProto>& suggested);

  // Returns the kernel's shapes, and adds them and their likeliest splits to `found`. Where few
  // kernels are valid, `sparse` spares the rare clusters unless a small one is valid.
  std::vector<Shape> FindShapes(const Capabilities& caps, const Knobs& kernel, bool sparse,
                                std::vector<v1::Candidate>& found) const;

  // Returns the usual splits at full precision, with each swizzle.
  std::vector<v1::Candidate> UsualVariants(const Shape& shape) const;
  // Returns every split, reduction scheme, swizzle, inner shape and scheduling mode.
  std::vector<v1::Candidate> AllVariants(const Shape& shape) const;

 private:
  bool Heeds(int64_t id, const Knobs& valid, LtKnob knob) const;
  std::vector<Explorer::Valid> TryClusters(int64_t id, const Knobs& kernel,
                                           absl::Span<const int64_t> clusters) const;
  std::vector<Explorer::Valid> ValidClusters(const Capabilities& caps, const Knobs& kernel,
                                             bool sparse) const;
  // Returns the changes of scheduling mode to try. The first one changes nothing.
  std::vector<Knobs> Schedulings(const Shape& shape, bool negative_split) const;
  void TryAll(const Shape& shape, const std::vector<Knobs>& splits,
              const std::vector<Knobs>& others, bool every_scheduling,
              std::vector<v1::Candidate>& found) const;

  const Explorer& explorer_;
  const int64_t k_;
  const bool has_clusters_;
  std::set<int64_t> suggested_splits_;
  // This holds the id and the scheduling mode of each suggestion that sets a mode.
  std::set<std::pair<int64_t, int64_t>> suggested_schedulings_;
};

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_VARIANTS_H_
