#include "autotune/cudnn/graph.h"

#include <array>
#include <utility>

#include "autotune/operations/convolution/convolution.h"

namespace autotune::cudnn {
namespace {

using Conv = v1::Convolution;

cudnnDataType_t DataTypeOf(v1::DataType type) {
  // The table is in the order of v1::DataType, from F16. No convolution is complex.
  constexpr std::array kTypes = {CUDNN_DATA_HALF,     CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT,
                                 CUDNN_DATA_DOUBLE,   CUDNN_DATA_INT8,     CUDNN_DATA_INT32,
                                 CUDNN_DATA_FP8_E4M3, CUDNN_DATA_FP8_E5M2};
  return kTypes.at(type - v1::F16);
}

struct Direction {
  cudnnBackendDescriptorType_t operation;
  Descriptor::Attribute alpha, beta, window, x, w, y;
  Slot x_slot, w_slot, y_slot;
};

// The table is in the order of Conv::Direction.
constexpr auto kDirections = std::to_array<Direction>({
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, kLhs,
     kRhs, kOut},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, kOut, kRhs, kLhs},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, kLhs, kOut, kRhs},
});

class GraphBuilder {
 public:
  explicit GraphBuilder(const Conv& conv)
      : conv_(conv), pointwise_type_(conv.input().type() == v1::F64 ? v1::F64 : v1::F32) {}

  absl::Status Build() {
    const Direction& direction = kDirections.at(conv_.direction());
    ASSIGN_OR_RETURN(const Descriptor x, Argument('x', InputShape(conv_), direction.x_slot));
    ASSIGN_OR_RETURN(const Descriptor w, Argument('w', FilterShape(conv_), direction.w_slot));
    ASSIGN_OR_RETURN(const Descriptor y, Argument('y', OutputShape(conv_), direction.y_slot));
    if (!conv_.has_fusion()) return AddConvolution(direction, x, w, y);

    // Precompiled engines match this one shape of graph. Any other raises no error, and leaves
    // only the engines that compile at run time.
    const Conv::Fusion& fusion = conv_.fusion();
    ASSIGN_OR_RETURN(Descriptor sum, Virtual('C', conv_.compute_type()));
    RETURN_IF_ERROR(AddConvolution(direction, x, w, sum));
    if (fusion.activation() == Conv::RELU || fusion.result_scale() != 1 ||
        fusion.side_scale() != 0) {
      ASSIGN_OR_RETURN(const Descriptor z,
                       Argument('z', OutputShape(conv_), fusion.side_scale() != 0 ? kSide : kOut));
      ASSIGN_OR_RETURN(const Descriptor scaled, Virtual('A', pointwise_type_));
      RETURN_IF_ERROR(AddSum(sum, fusion.result_scale(), z, fusion.side_scale(), scaled));
      sum = scaled;
    }
    ASSIGN_OR_RETURN(const Descriptor bias, Argument('b', BiasShape(conv_), kBias));
    if (fusion.activation() == Conv::NONE) return AddSum(sum, 1, bias, 1, y);
    ASSIGN_OR_RETURN(const Descriptor biased, Virtual('B', pointwise_type_));
    RETURN_IF_ERROR(AddSum(sum, 1, bias, 1, biased));
    return AddActivation(biased, y);
  }

  const std::vector<Descriptor>& operations() const { return operations_; }
  const std::vector<Graph::Argument>& arguments() const { return arguments_; }

 private:
  absl::StatusOr<Descriptor> Tensor(char uid, const TensorShape& shape, bool is_virtual) const {
    Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    tensor.Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, int64_t{uid})
        .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, DataTypeOf(shape.type))
        .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape.sizes)
        .Set(CUDNN_ATTR_TENSOR_STRIDES, shape.strides)
        .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, conv_.alignment_bytes())
        .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, is_virtual);
    if (conv_.vector_width() > 1) {
      tensor.Set(CUDNN_ATTR_TENSOR_VECTOR_COUNT, int64_t{conv_.vector_width()})
          .Set(CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, int64_t{1});
    }
    RETURN_IF_ERROR(tensor.Finalize("a tensor"));
    return tensor;
  }

  absl::StatusOr<Descriptor> Argument(char uid, const TensorShape& shape, Slot slot) {
    arguments_.push_back({uid, slot});
    return Tensor(uid, shape, false);
  }

  absl::StatusOr<Descriptor> Virtual(char uid, v1::DataType type) const {
    TensorShape shape = OutputShape(conv_);
    shape.type = type;
    return Tensor(uid, shape, true);
  }

  void SetScale(Descriptor& operation, Descriptor::Attribute attribute, double value) const {
    if (pointwise_type_ == v1::F64) {
      operation.Set(attribute, value);
    } else {
      operation.Set(attribute, static_cast<float>(value));
    }
  }

  absl::Status AddConvolution(const Direction& direction, const Descriptor& x, const Descriptor& w,
                              const Descriptor& y) {
    const auto each = [&](int64_t (Conv::Dimension::*field)() const) {
      std::vector<int64_t> values;
      for (const Conv::Dimension& dim : conv_.spatial()) values.push_back((dim.*field)());
      return values;
    };
    Descriptor window(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    RETURN_IF_ERROR(window.Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, DataTypeOf(conv_.compute_type()))
                        .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                             conv_.window_reversal() ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION)
                        .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64_t{conv_.spatial_size()})
                        .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, each(&Conv::Dimension::pad_low))
                        .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, each(&Conv::Dimension::pad_high))
                        .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, each(&Conv::Dimension::dilation))
                        .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, each(&Conv::Dimension::stride))
                        .Finalize("the convolution's window"));
    Descriptor& operation = operations_.emplace_back(direction.operation);
    operation.Set(direction.x, x)
        .Set(direction.w, w)
        .Set(direction.y, y)
        .Set(direction.window, window);
    SetScale(operation, direction.alpha, 1);
    SetScale(operation, direction.beta, 0);
    return operation.Finalize("the convolution");
  }

  Descriptor Pointwise(cudnnPointwiseMode_t mode) const {
    return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .Set(CUDNN_ATTR_POINTWISE_MODE, mode)
        .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, DataTypeOf(pointwise_type_));
  }

  absl::Status AddSum(const Descriptor& a, double a_scale, const Descriptor& b, double b_scale,
                      const Descriptor& result) {
    Descriptor add = Pointwise(CUDNN_POINTWISE_ADD);
    RETURN_IF_ERROR(add.Finalize("an addition's mode"));
    Descriptor& operation = operations_.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, add)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, a)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    SetScale(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, a_scale);
    SetScale(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, b_scale);
    return operation.Finalize("an addition");
  }

  absl::Status AddActivation(const Descriptor& input, const Descriptor& result) {
    // The table is in the order of Conv::Activation, from RELU.
    constexpr std::array kModes = {CUDNN_POINTWISE_RELU_FWD,    CUDNN_POINTWISE_RELU_FWD,
                                   CUDNN_POINTWISE_RELU_FWD,    CUDNN_POINTWISE_ELU_FWD,
                                   CUDNN_POINTWISE_SIGMOID_FWD, CUDNN_POINTWISE_TANH_FWD,
                                   CUDNN_POINTWISE_GELU_FWD};
    const Conv::Fusion& fusion = conv_.fusion();
    Descriptor function = Pointwise(kModes.at(fusion.activation() - Conv::RELU));
    if (fusion.activation() == Conv::RELU6) function.Set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, 6.0);
    if (fusion.activation() == Conv::LEAKY_RELU) {
      function.Set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, fusion.leaky_slope());
    }
    if (fusion.activation() == Conv::ELU) function.Set(CUDNN_ATTR_POINTWISE_ELU_ALPHA, 1.0);
    RETURN_IF_ERROR(function.Finalize("the activation's mode"));
    return operations_.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, input)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result)
        .Finalize("the activation");
  }

  const Conv& conv_;
  const v1::DataType pointwise_type_;
  std::vector<Descriptor> operations_;
  std::vector<Graph::Argument> arguments_;
};

}  // namespace

absl::StatusOr<std::optional<Descriptor>> DevicePropertiesOf(const Site& site) {
  if (std::holds_alternative<cudnnHandle_t>(site)) return std::nullopt;
  Descriptor properties(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  if (const auto* described = std::get_if<DescribedGpu>(&site)) {
    const std::string& json = described->json;
    properties.Set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                   std::vector<char>(json.c_str(), json.c_str() + json.size() + 1));
  } else {
    properties.Set(CUDNN_ATTR_DEVICEPROP_DEVICE_ID, std::get<CudaOrdinal>(site).value);
  }
  RETURN_IF_ERROR(properties.Finalize("the device's properties"));
  return properties;
}

absl::StatusOr<Graph> Graph::Create(const Conv& conv, const Site& site) {
  GraphBuilder builder(conv);
  RETURN_IF_ERROR(builder.Build());
  Graph graph;
  graph.arguments_ = builder.arguments();
  ASSIGN_OR_RETURN(graph.properties_, DevicePropertiesOf(site));
  if (const auto* handle = std::get_if<cudnnHandle_t>(&site)) {
    graph.handle_ = *handle;
    graph.graph_.Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, *handle);
  }
  RETURN_IF_ERROR(
      graph.graph_.Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, builder.operations()).Finalize("the graph"));
  return graph;
}

void Graph::SetDevice(Descriptor& descriptor, Descriptor::Attribute attribute) const {
  if (properties_) descriptor.Set(attribute, *properties_);
}

absl::StatusOr<Descriptor> Graph::VariantPack(const Buffers& buffers) const {
  std::vector<int64_t> uids;
  std::vector<void*> pointers;
  for (const Argument& argument : arguments_) {
    uids.push_back(argument.uid);
    pointers.push_back(buffers.tensors[argument.slot]);
  }
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  RETURN_IF_ERROR(pack.Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, uids)
                      .Set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, pointers)
                      .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, buffers.workspace)
                      .Finalize("the variant pack"));
  return pack;
}

}  // namespace autotune::cudnn
