// The driver's calls that describe a device or a stream, in terms of the card's runtime.
#include <cuda.h>

#include <cstdio>
#include <cstring>
#include <map>

#include "tests/rehearsal/card.h"

namespace {

// The driver numbers its errors and its attributes as the runtime does.
template <typename Read>
CUresult FromProperties(CUdevice device, const Read& read) {
  cudaDeviceProp card{};
  const cudaError_t error = cudaGetDeviceProperties(&card, device);
  if (error == cudaSuccess) read(card);
  return static_cast<CUresult>(error);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuCtxGetDevice(CUdevice* device) { return static_cast<CUresult>(cudaGetDevice(device)); }

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  return FromProperties(device,
                        [&](const auto& card) { std::snprintf(name, room, "%s", card.name); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return FromProperties(device, [&](const auto& card) { *bytes = card.totalGlobalMem; });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return FromProperties(device, [&](const auto& card) { *uuid = card.uuid; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return FromProperties(device, [&](const cudaDeviceProp& card) {
    *value = std::map<CUdevice_attribute, int>{
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card.major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card.minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, card.multiProcessorCount},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, card.l2CacheSize}}[attribute];
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  cudaStreamCaptureStatus found = cudaStreamCaptureStatusNone;
  const cudaError_t error = cudaStreamIsCapturing(stream, &found);
  *status = static_cast<CUstreamCaptureStatus>(found);
  return static_cast<CUresult>(error);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
