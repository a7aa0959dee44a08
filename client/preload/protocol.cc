#include "client/preload/protocol.h"

#include <nlohmann/json.hpp>
#include <span>

namespace autotune::preload {
namespace {

using Json = nlohmann::json;

Json JsonOf(const Tensor& tensor, int64_t rank) {
  return {{"type", tensor.type},
          {"sizes", std::span(tensor.sizes).first(rank + 2)},
          {"strides", std::span(tensor.strides).first(rank + 2)}};
}

Json JsonOf(const ConvCall& call) {
  Json spatial = Json::array();
  for (int i = 0; i < call.rank; ++i) {
    spatial.push_back({{"stride", call.stride.at(i)},
                       {"dilation", call.dilation.at(i)},
                       {"pad_low", call.pad_low.at(i)},
                       {"pad_high", call.pad_high.at(i)}});
  }
  return {{"direction", call.direction},           {"compute_type", call.compute},
          {"window_reversal", call.reversed != 0}, {"alignment_bytes", call.alignment_bytes},
          {"input", JsonOf(call.x, call.rank)},    {"filter", JsonOf(call.w, call.rank)},
          {"output", JsonOf(call.y, call.rank)},   {"spatial", spatial}};
}

Json JsonOf(const Matrix& matrix) {
  return {{"type", matrix.type},
          {"order", matrix.row_major != 0 ? "ROW_MAJOR" : "COLUMN_MAJOR"},
          {"transpose", matrix.transposed != 0},
          {"leading_dimension", matrix.ld},
          {"batch_stride", matrix.batch_stride},
          {"scaled", matrix.scaled != 0}};
}

Json JsonOf(const MatmulCall& call) {
  return {{"m", call.m},
          {"n", call.n},
          {"k", call.k},
          {"batch", call.batch},
          {"a", JsonOf(call.a)},
          {"b", JsonOf(call.b)},
          {"c", JsonOf(call.c)},
          {"d", JsonOf(call.d)},
          {"compute_type", call.compute},
          {"scale_type", call.scale},
          {"bias_type", call.bias},
          {"epilogue", call.epilogue},
          {"allow_tf32", call.tf32 != 0},
          {"accumulate", call.accumulate != 0},
          {"fast_accumulation", call.fast_accumulation != 0},
          {"row_wise_scales", call.row_wise_scales != 0},
          {"device_scalars", call.device_scalars != 0},
          {"amax", call.amax != 0},
          {"alignment_bytes", call.alignment_bytes}};
}

Json DeviceOf(const Request& request) {
  const int64_t number = request.library_version;
  const Json library = {
      {"name", request.context.library == kCudnn ? "cudnn" : "cublaslt"},
      {"version", std::to_string(number / 10000) + "." + std::to_string(number / 100 % 100) + "." +
                      std::to_string(number % 100)}};
  return {{"name", request.gpu.name.data()},
          {"compute_capability", request.gpu.compute_capability},
          {"core_count", request.gpu.multiprocessors},
          {"l2_bytes", request.gpu.l2_bytes},
          {"memory_bytes", request.gpu.memory_bytes},
          {"libraries", Json::array({library})}};
}

}  // namespace

std::string Encode(const Request& request) {
  std::string uuid;
  for (const unsigned char byte : request.gpu.uuid) {
    for (const int digit : {byte >> 4, byte & 15}) uuid += "0123456789abcdef"[digit];
  }
  Json call = {{"gpu", DeviceOf(request)},
               {"gpu_uuid", uuid},
               {"may_wait", request.may_wait},
               {"left_alone", request.context.reason},
               {"call",
                {{"route", request.context.library == kCublasLt ? "CUBLASLT" : "CUBLAS"},
                 {"workspace_bytes", request.matmul.workspace_bytes},
                 {"reduction_mask", request.matmul.reduction_mask},
                 {"deterministic", request.context.deterministic != 0},
                 {"times_suggestions", request.context.times_suggestions != 0}}}};
  if (request.matmul.batch > 0) call["call"]["problem"]["matmul"] = JsonOf(request.matmul);
  if (request.conv.rank > 0) call["convolution"] = JsonOf(request.conv);
  return Json{{"library_call", call}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Proto JSON leaves out each field that has its default.
Reply DecodeReply(const std::string& json) {
  const Json given = Json::parse(json).at("library_call");
  Reply reply{given.value("row", 0)};
  for (const Json& each : given.value("offers", Json::array())) {
    Offer& offer = reply.offers.emplace_back(Offer{each.value("id", 0),
                                                   {},
                                                   each.value("with_tf32", false),
                                                   each.value("without_tf32", false)});
    for (const Json& knob : each.value("knobs", Json::array()))
      offer.knobs.push_back(
          {knob.value("number", 0), knob.value("value", 0), knob.value("bytes", 0)});
  }
  return reply;
}

}  // namespace autotune::preload
