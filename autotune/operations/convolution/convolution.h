// Convolutions: the canonical form, and what follows from it. Every function but the first three
// takes a canonical convolution.
#ifndef AUTOTUNE_OPERATIONS_CONVOLUTION_CONVOLUTION_H_
#define AUTOTUNE_OPERATIONS_CONVOLUTION_CONVOLUTION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/v1/problem.pb.h"

namespace autotune {

// A larger alignment is filed as this many bytes, which is also the default.
inline constexpr int64_t kConvAlignmentCap = 32;

// Validates, fills in every default, and removes every difference that cuDNN would not see: a 1-D
// convolution becomes 2-D with W = 1, as in XLA, and layouts with equal strides become one.
absl::StatusOr<v1::Convolution> CanonicalConvolution(v1::Convolution conv);

// These return the minor-to-major order for a tensor with `rank` dimensions.
std::vector<int32_t> ChannelsLast(int rank);
std::vector<int32_t> ChannelsFirst(int rank);

// Dimensions are in the order N,C,spatial (filter: K,C/groups,spatial). In a vectorised tensor,
// dimension 1 and all strides count vectors, as in cuDNN.
struct TensorShape {
  v1::DataType type;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
};

TensorShape InputShape(const v1::Convolution& conv);
TensorShape FilterShape(const v1::Convolution& conv);
TensorShape OutputShape(const v1::Convolution& conv);
// Returns [1,K,1,...] in the output's layout.
TensorShape BiasShape(const v1::Convolution& conv);

// Returns the dimensions from outermost to innermost, such as "nhwc" or "ohwi".
std::string LayoutName(const v1::Convolution::Tensor& tensor, bool is_filter);

std::string ConvolutionKey(const v1::Convolution& conv);
std::string ConvolutionSummary(const v1::Convolution& conv);
double ConvolutionFlops(const v1::Convolution& conv);
int64_t ConvolutionBytes(const v1::Convolution& conv);

}  // namespace autotune

#endif  // AUTOTUNE_OPERATIONS_CONVOLUTION_CONVOLUTION_H_
