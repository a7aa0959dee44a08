// The runtime's calls that the frameworks make and the card lacks. PyTorch keeps to the default
// stream, so the card's own copies and events serve it.
#include "tests/rehearsal/frameworks/layer.h"

using rehearsal::Card;
using rehearsal::MakeUp;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaDeviceSynchronize() { return Card::Access()->Synchronize(); }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = *greatest = 0;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id,  // NOLINT(google-runtime-int)
                                     cudaGraph_t* /*graph*/, const cudaGraphNode_t** /*nodes*/,
                                     const cudaGraphEdgeData** /*edges*/, size_t* /*count*/) {
  if (id != nullptr) *id = 1;
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned int flags,
                                         int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const Card::Access card;
  *attributes = {.type = card->memory.AllocationOf(pointer) ? cudaMemoryTypeDevice
                         : card->pinned.contains(pointer)   ? cudaMemoryTypeHost
                                                            : cudaMemoryTypeUnregistered};
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*function*/) {
  *attributes = {.maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 90, .binaryVersion = 90};
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* /*function*/,
                                                                   int /*threads*/,
                                                                   size_t /*shared_bytes*/,
                                                                   unsigned int /*flags*/) {
  *blocks = 1;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned int /*flags*/) {
  return cudaEventCreate(event);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                     unsigned int /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) { return cudaDeviceSynchronize(); }

cudaError_t cudaEventQuery(cudaEvent_t /*event*/) { return Card::Access()->Query(); }

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* /*symbol*/) {
  MakeUp(function);
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
