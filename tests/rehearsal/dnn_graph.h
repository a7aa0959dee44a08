// A cuDNN graph of one convolution and any pointwise operations, and what it computes.
#ifndef AUTOTUNE_TESTS_REHEARSAL_DNN_GRAPH_H_
#define AUTOTUNE_TESTS_REHEARSAL_DNN_GRAPH_H_

#include <library_types.h>

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "tests/rehearsal/dnn_shadow.h"
#include "tests/rehearsal/timeline.h"

namespace rehearsal {

struct DnnTensor {
  explicit DnnTensor(const Shadow& tensor);

  // From its first element to its last.
  int64_t Bytes() const;
  int64_t Positions() const { return sizes[2] * sizes[3] * sizes[4]; }

  int64_t uid;
  cudaDataType_t type;
  bool is_virtual;
  int64_t alignment_bytes;
  // Channels are stored this many together. The sizes count channels, and the strides vectors.
  int64_t vector;
  // N, C and three spatial dimensions.
  std::array<int64_t, 5> sizes = {1, 1, 1, 1, 1};
  std::array<int64_t, 5> strides = {};
};

class DnnGraph {
 public:
  explicit DnnGraph(std::shared_ptr<const Shadow> graph);

  // Those that a variant pack must name.
  const std::vector<DnnTensor>& inputs() const { return inputs_; }
  const DnnTensor& output() const { return outputs_.at(0); }
  // With the sizes of the convolution as a matrix product, and no more.
  Tiling Product() const;
  // 0 forward, 1 backward to the input, or 2 to the filter; the sizes of the input and of the
  // filter; and the first stride.
  std::vector<int64_t> Shape() const;

  // The size of the window if this is a lone, ungrouped 2-D convolution of f16, bf16 or f32, with
  // no stride or dilation. Otherwise 0.
  int64_t TapsIfPlain() const;

  // `pointers` go by uid. A transform spreads its rounding errors over the whole output.
  void Compute(const std::map<int64_t, void*>& pointers, bool tf32, bool transform) const;

 private:
  std::shared_ptr<const Shadow> graph_;
  std::vector<DnnTensor> inputs_, outputs_;
};

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_DNN_GRAPH_H_
