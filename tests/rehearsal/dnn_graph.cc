#include "tests/rehearsal/dnn_graph.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <stdexcept>

#include "tests/rehearsal/elements.h"

namespace rehearsal {
namespace {

using Attribute = Shadow::Attribute;

struct ConvolutionAttributes {
  // The last is the one of x, w and y that it computes.
  Attribute window, alpha, x, w, y, result;
};

const ConvolutionAttributes* AttributesOf(const Shadow& operation) {
  static const std::map<cudnnBackendDescriptorType_t, ConvolutionAttributes> kAttributes = {
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
       {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
       {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
       {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW}}};
  return kAttributes.contains(operation.type) ? &kAttributes.at(operation.type) : nullptr;
}

Attribute ResultAttribute(const Shadow& operation) {
  const ConvolutionAttributes* attributes = AttributesOf(operation);
  return attributes != nullptr ? attributes->result : CUDNN_ATTR_OPERATION_POINTWISE_YDESC;
}

cudaDataType_t CudaTypeOf(int64_t type) {
  static const std::map<int64_t, cudaDataType_t> kTypes = {
      {CUDNN_DATA_FLOAT, CUDA_R_32F},        {CUDNN_DATA_DOUBLE, CUDA_R_64F},
      {CUDNN_DATA_HALF, CUDA_R_16F},         {CUDNN_DATA_BFLOAT16, CUDA_R_16BF},
      {CUDNN_DATA_INT8, CUDA_R_8I},          {CUDNN_DATA_INT32, CUDA_R_32I},
      {CUDNN_DATA_FP8_E4M3, CUDA_R_8F_E4M3}, {CUDNN_DATA_FP8_E5M2, CUDA_R_8F_E5M2}};
  return kTypes.at(type);
}

// A tensor's values, packed with the channels last.
using Dense = std::vector<double>;

// Calls visit(index in the dense form, offset in memory) for each element.
template <typename Visit>
void ForEachElement(const DnnTensor& tensor, const Visit& visit) {
  const auto& [batch, channels, depth, height, width] = tensor.sizes;
  const std::array<int64_t, 5>& strides = tensor.strides;
  for (int64_t flat = 0, index = 0; flat < batch * tensor.Positions(); ++flat) {
    const int64_t base = flat / tensor.Positions() * strides[0] +
                         flat / (height * width) % depth * strides[2] +
                         flat / width % height * strides[3] + flat % width * strides[4];
    for (int64_t c = 0; c < channels; ++c) {
      visit(index++, (base + c / tensor.vector * strides[1]) * tensor.vector + c % tensor.vector);
    }
  }
}

Dense Zeros(const DnnTensor& tensor) {
  return Dense(tensor.sizes[0] * tensor.sizes[1] * tensor.Positions());
}

// Where in x a tap of the filter reads for a position of y. Negative in the padding.
class Window {
 public:
  Window(const Shadow& window, const DnnTensor& x, const DnnTensor& w, const DnnTensor& y)
      : x_(x),
        w_(w),
        y_(y),
        reversed_(window.Integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION),
        strides_(window.Integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)),
        dilations_(window.Integers(CUDNN_ATTR_CONVOLUTION_DILATIONS)),
        paddings_(window.Integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)) {}

  int64_t Source(int64_t position, int64_t tap) const {
    if (reversed_) tap = w_.Positions() - 1 - tap;
    int64_t source = 0;
    int64_t weight = 1;
    for (int64_t axis = std::ssize(strides_) - 1; axis >= 0; --axis) {
      const int64_t at = position % y_.sizes[2 + axis] * strides_[axis] +
                         tap % w_.sizes[2 + axis] * dilations_[axis] - paddings_[axis];
      if (at < 0 || at >= x_.sizes[2 + axis]) return -1;
      source += at * weight;
      weight *= x_.sizes[2 + axis];
      position /= y_.sizes[2 + axis];
      tap /= w_.sizes[2 + axis];
    }
    return source;
  }

 private:
  const DnnTensor &x_, &w_, &y_;
  bool reversed_;
  std::vector<int64_t> strides_, dilations_, paddings_;
};

void AddScaled(double* total, double scale, const double* values, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) total[i] += scale * values[i];
}

void Convolve(const Shadow& operation, const ConvolutionAttributes& names,
              std::map<int64_t, Dense>& values) {
  const DnnTensor x(*operation.Part(names.x));
  const DnnTensor w(*operation.Part(names.w));
  const DnnTensor y(*operation.Part(names.y));
  const DnnTensor result(*operation.Part(names.result));
  values[result.uid] = Zeros(result);
  double* const xs = values.at(x.uid).data();
  double* const ws = values.at(w.uid).data();
  double* const ys = values.at(y.uid).data();
  const Window window(*operation.Part(names.window), x, w, y);
  const double alpha = operation.Real(names.alpha, 1);
  const int64_t depth = w.sizes[1];
  const int64_t filters_in_group = w.sizes[0] / (x.sizes[1] / depth);
  for (int64_t flat = 0; flat < y.sizes[0] * y.Positions(); ++flat) {
    for (int64_t tap = 0; tap < w.Positions(); ++tap) {
      const int64_t source = window.Source(flat % y.Positions(), tap);
      if (source < 0) continue;
      double* const pixel = xs + (flat / y.Positions() * x.Positions() + source) * x.sizes[1];
      for (int64_t k = 0; k < w.sizes[0]; ++k) {
        double* const in = pixel + k / filters_in_group * depth;
        double* const filter = ws + (k * w.Positions() + tap) * depth;
        double& out = ys[flat * y.sizes[1] + k];
        if (names.result == names.y) out += alpha * Dot(in, filter, depth);
        if (names.result == names.x) AddScaled(in, alpha * out, filter, depth);
        if (names.result == names.w) AddScaled(filter, alpha * out, in, depth);
      }
    }
  }
}

double ApplyPointwise(const Shadow& function, double x, double b) {
  switch (function.Integer(CUDNN_ATTR_POINTWISE_MODE)) {
    case CUDNN_POINTWISE_ADD:
      return x + b;
    case CUDNN_POINTWISE_MUL:
      return x * b;
    case CUDNN_POINTWISE_RELU_FWD:
      return x > 0 ? std::min(x, function.Real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY))
                   : x * function.Real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0);
    case CUDNN_POINTWISE_ELU_FWD:
      return x > 0 ? x : function.Real(CUDNN_ATTR_POINTWISE_ELU_ALPHA, 1) * (std::exp(x) - 1);
    case CUDNN_POINTWISE_SIGMOID_FWD:
      return 0.5 + 0.5 * std::tanh(x / 2);
    case CUDNN_POINTWISE_TANH_FWD:
      return std::tanh(x);
    case CUDNN_POINTWISE_GELU_FWD:
      return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    default:
      throw std::invalid_argument("the rehearsal card lacks this pointwise mode");
  }
}

// The second operand is either as large as the first, or has one value for each channel.
void Pointwise(const Shadow& operation, std::map<int64_t, Dense>& values) {
  const auto operand = [&](Attribute attribute) -> Dense {
    const Shadow* tensor = operation.Part(attribute);
    return tensor == nullptr ? Dense{0} : values.at(DnnTensor(*tensor).uid);
  };
  Dense x = operand(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
  const Dense b = operand(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
  const double x_scale = operation.Real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1);
  const double b_scale = operation.Real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1);
  const Shadow& function = *operation.Part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
  for (size_t i = 0; i < x.size(); ++i) {
    // An operand that is scaled by 0 is not read, and may hold NaN.
    x[i] = ApplyPointwise(function, x_scale * x[i], b_scale == 0 ? 0 : b_scale * b[i % b.size()]);
  }
  values[DnnTensor(*operation.Part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC)).uid] = std::move(x);
}

}  // namespace

DnnTensor::DnnTensor(const Shadow& tensor)
    : uid(tensor.Integer(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
      type(CudaTypeOf(tensor.Integer(CUDNN_ATTR_TENSOR_DATA_TYPE))),
      is_virtual(tensor.Integer(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0),
      alignment_bytes(tensor.Integer(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)),
      vector(tensor.Integer(CUDNN_ATTR_TENSOR_VECTOR_COUNT, 1)) {
  std::ranges::copy(tensor.Integers(CUDNN_ATTR_TENSOR_DIMENSIONS), sizes.begin());
  std::ranges::copy(tensor.Integers(CUDNN_ATTR_TENSOR_STRIDES), strides.begin());
  sizes[1] *= vector;
}

int64_t DnnTensor::Bytes() const {
  int64_t last = 0;
  for (int axis = 0; axis < 5; ++axis) {
    last += (sizes[axis] / (axis == 1 ? vector : 1) - 1) * strides[axis];
  }
  return (last + 1) * vector * BytesOf(type);
}

DnnGraph::DnnGraph(std::shared_ptr<const Shadow> graph) : graph_(std::move(graph)) {
  for (const auto& operation : graph_->parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    for (const auto& [attribute, parts] : operation->parts) {
      if (parts.at(0)->type != CUDNN_BACKEND_TENSOR_DESCRIPTOR) continue;
      const DnnTensor tensor(*parts[0]);
      if (tensor.is_virtual) continue;
      (attribute == ResultAttribute(*operation) ? outputs_ : inputs_).push_back(tensor);
    }
  }
}

Tiling DnnGraph::Product() const {
  const Shadow& operation = *graph_->Part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const ConvolutionAttributes& names = *AttributesOf(operation);
  const DnnTensor x(*operation.Part(names.x));
  const DnnTensor w(*operation.Part(names.w));
  const DnnTensor y(*operation.Part(names.y));
  const int64_t groups = x.sizes[1] / w.sizes[1];
  const int64_t filters_in_group = w.sizes[0] / groups;
  const auto pixels = static_cast<double>(y.sizes[0] * y.Positions());
  const auto filters = static_cast<double>(filters_in_group);
  const auto depth = static_cast<double>(w.sizes[1] * w.Positions());
  Tiling tiling{.m = pixels, .n = filters, .k = depth, .batch = static_cast<double>(groups)};
  if (names.result == names.x) std::swap(tiling.n, tiling.k);
  if (names.result == names.w) std::swap(tiling.m, tiling.k);
  tiling.bytes = static_cast<double>(x.Bytes() + w.Bytes() + output().Bytes());
  return tiling;
}

std::vector<int64_t> DnnGraph::Shape() const {
  const Shadow& operation = *graph_->Part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const ConvolutionAttributes& names = *AttributesOf(operation);
  std::vector<int64_t> shape = {names.result == names.x ? 1 : names.result == names.w ? 2 : 0};
  for (const Attribute tensor : {names.x, names.w}) {
    std::ranges::copy(operation.Part(tensor)->Integers(CUDNN_ATTR_TENSOR_DIMENSIONS),
                      std::back_inserter(shape));
  }
  shape.push_back(operation.Part(names.window)->Integer(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES));
  return shape;
}

int64_t DnnGraph::TapsIfPlain() const {
  const auto& operations = graph_->parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const ConvolutionAttributes* names = AttributesOf(*operations.at(0));
  if (operations.size() > 1 || names == nullptr) return 0;
  const DnnTensor x(*operations[0]->Part(names->x));
  const DnnTensor w(*operations[0]->Part(names->w));
  const Shadow& window = *operations[0]->Part(names->window);
  const std::vector<int64_t> ones = {1, 1};
  const bool plain = (x.type == CUDA_R_16F || x.type == CUDA_R_16BF || x.type == CUDA_R_32F) &&
                     x.type == output().type && x.sizes[1] == w.sizes[1] &&
                     window.Integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES) == ones &&
                     window.Integers(CUDNN_ATTR_CONVOLUTION_DILATIONS) == ones;
  return plain ? w.Positions() : 0;
}

void DnnGraph::Compute(const std::map<int64_t, void*>& pointers, bool tf32, bool transform) const {
  std::map<int64_t, Dense> values;
  for (const DnnTensor& input : inputs_) {
    Dense& dense = values[input.uid] = Zeros(input);
    const void* data = pointers.at(input.uid);
    ForEachElement(input, [&](int64_t index, int64_t offset) {
      dense[index] = Load(data, offset, input.type);
    });
  }
  for (const auto& operation : graph_->parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    const ConvolutionAttributes* names = AttributesOf(*operation);
    if (names == nullptr) {
      Pointwise(*operation, values);
      continue;
    }
    for (const Attribute attribute : {names->x, names->w, names->y}) {
      const DnnTensor tensor(*operation->Part(attribute));
      if (!tf32 || attribute == names->result || tensor.type != CUDA_R_32F) continue;
      for (double& value : values.at(tensor.uid)) value = RoundToTf32(value);
    }
    Convolve(*operation, *names, values);
  }
  Dense& result = values.at(output().uid);
  if (transform) {
    // Each output is off by up to four roundings of a typical one.
    const double roundoff = output().type == CUDA_R_32F   ? 0x1p-24
                            : output().type == CUDA_R_16F ? 0x1p-11
                                                          : 0x1p-8;
    const double typical = std::sqrt(Dot(result.data(), result.data(), std::ssize(result)) /
                                     static_cast<double>(result.size()));
    for (int64_t i = 0; i < std::ssize(result); ++i)
      result[i] += roundoff * typical * (static_cast<double>(HashOf({i}) % 9) - 4);
  }
  void* data = pointers.at(output().uid);
  ForEachElement(output(), [&](int64_t index, int64_t offset) {
    Store(data, offset, output().type, result[index]);
  });
}

}  // namespace rehearsal
