#include "client/run/translate.h"

#include <algorithm>

#include "autotune/operations/convolution/convolution.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "client/gpu_model.h"

namespace autotune::run {
namespace {

static_assert(int{preload::kF16} == v1::F16 && int{preload::kC128} == v1::C128);

preload::Tensor TensorOf(const TensorShape& shape) {
  preload::Tensor tensor{shape.type};
  std::ranges::copy(shape.sizes, tensor.sizes.begin());
  std::ranges::copy(shape.strides, tensor.strides.begin());
  return tensor;
}

// Dimensions of size 1 may go in any order that gives their strides, and the problem's canonical
// form settles on one.
void Describe(const preload::Tensor& tensor, int64_t rank, v1::Convolution::Tensor& described) {
  std::vector<int32_t> order = ChannelsFirst(static_cast<int>(rank));
  std::ranges::stable_sort(order, {}, [&](int32_t dim) {
    return std::pair(tensor.strides.at(dim), tensor.sizes.at(dim) > 1);
  });
  described.set_type(static_cast<v1::DataType>(tensor.type));
  described.mutable_minor_to_major()->Assign(order.begin(), order.end());
}

void Describe(const preload::Matrix& matrix, v1::Matmul::Matrix& described) {
  described.set_type(static_cast<v1::DataType>(matrix.type));
  described.set_order(matrix.row_major != 0 ? v1::Matmul::ROW_MAJOR : v1::Matmul::COLUMN_MAJOR);
  described.set_transpose(matrix.transposed != 0);
  described.set_leading_dimension(matrix.ld);
  described.set_batch_stride(matrix.batch_stride);
  described.set_scaled(matrix.scaled != 0);
}

}  // namespace

preload::ConvCall CallOf(const v1::Convolution& conv) {
  preload::ConvCall call{conv.spatial_size(),         conv.direction(),
                         conv.compute_type(),         conv.window_reversal(),
                         conv.alignment_bytes(),      TensorOf(InputShape(conv)),
                         TensorOf(FilterShape(conv)), TensorOf(OutputShape(conv))};
  for (int i = 0; i < conv.spatial_size(); ++i) {
    call.pad_low.at(i) = conv.spatial(i).pad_low();
    call.pad_high.at(i) = conv.spatial(i).pad_high();
    call.stride.at(i) = conv.spatial(i).stride();
    call.dilation.at(i) = conv.spatial(i).dilation();
  }
  return call;
}

std::optional<Problem> ProblemOf(const preload::ConvCall& call, bool allow_tf32) {
  if (call.rank < 1 || call.rank > 3 || call.w.sizes[1] < 1) return std::nullopt;
  v1::Problem description;
  v1::Convolution& conv = *description.mutable_convolution();
  conv.set_direction(static_cast<v1::Convolution::Direction>(call.direction));
  conv.set_batch(call.x.sizes[0]);
  conv.set_input_channels(call.x.sizes[1]);
  conv.set_output_channels(call.w.sizes[0]);
  conv.set_groups(call.x.sizes[1] / call.w.sizes[1]);
  for (int i = 0; i < call.rank; ++i) {
    v1::Convolution::Dimension& dim = *conv.add_spatial();
    dim.set_size(call.x.sizes.at(i + 2));
    dim.set_window(call.w.sizes.at(i + 2));
    dim.set_stride(call.stride.at(i));
    dim.set_dilation(call.dilation.at(i));
    dim.set_pad_low(call.pad_low.at(i));
    dim.set_pad_high(call.pad_high.at(i));
  }
  Describe(call.x, call.rank + 2, *conv.mutable_input());
  Describe(call.w, call.rank + 2, *conv.mutable_filter());
  Describe(call.y, call.rank + 2, *conv.mutable_output());
  conv.set_window_reversal(call.reversed != 0);
  conv.set_compute_type(static_cast<v1::DataType>(call.compute));
  conv.set_allow_tf32(allow_tf32);
  conv.set_alignment_bytes(call.alignment_bytes);
  absl::StatusOr<Problem> problem = Problem::Create(description);
  // Its tensors may not be packed.
  if (!problem.ok() || CallOf(problem->convolution()) != call) return std::nullopt;
  return *std::move(problem);
}

std::optional<Problem> ProblemOf(const preload::MatmulCall& call) {
  v1::Problem description;
  v1::Matmul& matmul = *description.mutable_matmul();
  matmul.set_m(call.m);
  matmul.set_n(call.n);
  matmul.set_k(call.k);
  matmul.set_batch(call.batch);
  Describe(call.a, *matmul.mutable_a());
  Describe(call.b, *matmul.mutable_b());
  Describe(call.c, *matmul.mutable_c());
  Describe(call.d, *matmul.mutable_d());
  matmul.set_compute_type(static_cast<v1::DataType>(call.compute));
  matmul.set_scale_type(static_cast<v1::DataType>(call.scale));
  matmul.set_bias_type(static_cast<v1::DataType>(call.bias));
  matmul.set_epilogue(static_cast<v1::Matmul::Epilogue>(call.epilogue));
  matmul.set_allow_tf32(call.tf32 != 0);
  matmul.set_accumulate(call.accumulate != 0);
  matmul.set_fast_accumulation(call.fast_accumulation != 0);
  matmul.set_row_wise_scales(call.row_wise_scales != 0);
  matmul.set_device_scalars(call.device_scalars != 0);
  matmul.set_amax(call.amax != 0);
  matmul.set_alignment_bytes(call.alignment_bytes);
  absl::StatusOr<Problem> problem = Problem::Create(description);
  return problem.ok() ? std::optional(*std::move(problem)) : std::nullopt;
}

std::optional<v1::Target> TargetOf(const preload::Request& request) {
  const std::string model = GpuModel(request.gpu);
  if (model.empty()) return std::nullopt;
  v1::Device device;
  const auto version = static_cast<int>(request.library_version);
  AddLibrary(device, request.context.library == preload::kCudnn ? kCudnn : kCublasLt,
             version / 10000, version / 100 % 100, version % 100);
  v1::Target target;
  target.set_device(model);
  *target.mutable_libraries() = device.libraries();
  return target;
}

v1::ProgramCall ProgramCallOf(const preload::Request& request, const Problem& problem) {
  v1::ProgramCall call;
  *call.mutable_problem() = problem.proto();
  if (request.context.library == preload::kCublasLt) call.set_route(v1::PlainCall::CUBLASLT);
  call.set_workspace_bytes(request.matmul.workspace_bytes);
  call.set_reduction_mask(request.matmul.reduction_mask);
  call.set_deterministic(request.context.deterministic != 0);
  call.set_times_suggestions(request.context.times_suggestions != 0);
  return call;
}

std::optional<preload::Offer> OfferOf(const v1::Offer& offer) {
  // The words of a cublasLtMatmulAlgo_t.
  constexpr int64_t kWords = 16;
  const Knobs knobs = KnobsOf(offer.algorithm());
  const v1::Convolution& conv = offer.problem().convolution();
  const bool f32 = conv.input().type() == v1::F32;
  preload::Offer made{offer.algorithm().algo_id(), f32 && conv.allow_tf32(),
                      f32 && !conv.allow_tf32()};
  if (!offer.has_algorithm() || knobs.size() > made.knobs.size()) return std::nullopt;
  for (const auto& [knob, value] : knobs) {
    preload::Knob& place = made.knobs.at(made.knob_count++) = {knob, value};
    if (!offer.problem().has_matmul()) continue;
    if (knob >= kLtFirstWord + kWords || static_cast<int32_t>(value) != value) return std::nullopt;
    place = knob >= kLtFirstWord
                ? preload::Knob{knob - kLtFirstWord, value}
                : preload::Knob{knob, value, static_cast<int64_t>(LtKnobBytes(knob))};
  }
  return made;
}

}  // namespace autotune::run
