// The CUDA runtime's calls for devices, memory, streams and events.
#include <sys/mman.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <sstream>

#include "tests/rehearsal/card.h"

// NOLINTBEGIN(readability-identifier-naming): the runtime's names.
struct CUstream_st {};
struct CUevent_st {
  bool recorded = false;
  // Shared with the step that fills it in, which may outlive the event.
  std::shared_ptr<std::optional<double>> reached_us;
};
// NOLINTEND(readability-identifier-naming)

using rehearsal::Card;
using rehearsal::CurrentSettings;
using rehearsal::Range;
using rehearsal::Refuse;

#define RETURN_IF_CUDA_ERROR(call) \
  if (const cudaError_t error = (call); error != cudaSuccess) return error

namespace {

// What recording an event takes on the device.
constexpr double kEventUs = 0.5;

thread_local int current_device = 0;

// Its number among all the host's GPUs.
int PhysicalGpu(int device) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return device;
  std::istringstream list(visible);
  int physical = 0;
  for (int i = 0; i <= device; ++i) (list >> physical).ignore();
  return physical;
}

cudaError_t CheckDevice(const Card& card, int device) {
  RETURN_IF_CUDA_ERROR(card.Health());
  return device >= 0 && device < card.VisibleGpus() ? cudaSuccess : cudaErrorInvalidDevice;
}

int64_t UsableBytes() {
  return (CurrentSettings()->memory_mib - CurrentSettings()->others_mib) << 20;
}

template <typename T>
cudaError_t CreateHandle(std::set<const void*> Card::* alive, T** created) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Health());
  ((*card).*alive).insert(*created = new T());
  return cudaSuccess;
}

template <typename T>
cudaError_t DestroyHandle(std::set<const void*> Card::* alive, T* handle) {
  const Card::Access card;
  if (((*card).*alive).erase(handle) == 0) {
    return Refuse(cudaErrorInvalidResourceHandle, "destroying a handle that does not exist");
  }
  delete handle;
  return card->Health();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaDriverGetVersion(int* version) {
  *version = CurrentSettings()->driver_version;
  return cudaSuccess;
}

// As the real one does, it leaves the count unwritten when it fails.
cudaError_t cudaGetDeviceCount(int* count) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Health());
  *count = card->VisibleGpus();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  RETURN_IF_CUDA_ERROR(CheckDevice(*Card::Access(), device));
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return Card::Access()->Health();
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  RETURN_IF_CUDA_ERROR(CheckDevice(*Card::Access(), device));
  *properties = {};
  std::snprintf(properties->name, sizeof(properties->name), "%s", rehearsal::kName);
  properties->uuid.bytes[0] = static_cast<char>(1 + PhysicalGpu(device));
  properties->major = 9;
  properties->multiProcessorCount = rehearsal::Multiprocessors();
  properties->l2CacheSize = rehearsal::kL2Bytes;
  properties->totalGlobalMem = CurrentSettings()->memory_mib << 20;
  properties->memoryBusWidth = 5120;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  RETURN_IF_CUDA_ERROR(CheckDevice(*Card::Access(), device));
  switch (attribute) {
    case cudaDevAttrClockRate:
      *value = static_cast<int>(std::lround(rehearsal::kRatedGhz * 1e6));
      break;
    case cudaDevAttrMemoryClockRate:
      *value = 2'619'000;
      break;
    case cudaDevAttrComputeMode:
      *value = CurrentSettings()->exclusive_mode ? cudaComputeModeExclusiveProcess
                                                 : cudaComputeModeDefault;
      break;
    case cudaDevAttrMpsEnabled:
      *value = 0;
      break;
    default:
      return Refuse(cudaErrorInvalidValue, "device attribute " + std::to_string(attribute));
  }
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Health());
  *free = UsableBytes() - card->memory.allocated_bytes();
  *total = CurrentSettings()->memory_mib << 20;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->OutsideCapture());
  *data = bytes == 0 ? nullptr : card->memory.Allocate(static_cast<int64_t>(bytes), UsableBytes());
  return bytes == 0 || *data != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* data) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->OutsideCapture());
  RETURN_IF_CUDA_ERROR(card->Synchronize());
  if (data == nullptr || card->memory.Free(data)) return cudaSuccess;
  return Refuse(cudaErrorInvalidValue, "freeing what cudaMalloc did not give");
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned int /*flags*/) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Health());
  // The real one gives whole pages.
  card->pinned.insert(*data = std::aligned_alloc(4096, (bytes + 4095) / 4096 * 4096));
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* data) {
  const Card::Access card;
  const cudaError_t health = card->Synchronize();
  if (card->pinned.erase(data) == 0) {
    return Refuse(cudaErrorInvalidValue, "freeing what cudaHostAlloc did not give");
  }
  std::free(data);
  return health;
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Use(stream));
  const Range range{data, static_cast<int64_t>(bytes)};
  if (bytes == 0) return cudaSuccess;
  if (!card->memory.Holds(range)) return Refuse(cudaErrorInvalidValue, "a memset outside memory");
  rehearsal::Timeline& timeline = card->timeline;
  timeline.Enqueue(
      [&timeline, range](double start_us) { return timeline.Overwrite(start_us, range.bytes); });
  card->memory.Overwrite(range);
  // Giving pages back zeroes them without touching them.
  if (value != 0 || range.bytes < rehearsal::kL2Bytes || bytes % 4096 != 0 ||
      madvise(data, bytes, MADV_DONTNEED) != 0)
    std::memset(data, value, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Use(stream));
  if (bytes == 0) return cudaSuccess;
  const Range target{to, static_cast<int64_t>(bytes)};
  const Range source{from, target.bytes};
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if (kind != cudaMemcpyDefault &&
      (card->memory.Holds(target) != to_device || card->memory.Holds(source) != from_device)) {
    return Refuse(cudaErrorInvalidValue, "a copy whose pointers do not match its kind");
  }
  card->memory.Settle(source);
  card->memory.Overwrite(target);
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  RETURN_IF_CUDA_ERROR(cudaMemcpyAsync(to, from, bytes, kind, nullptr));
  return cudaStreamSynchronize(nullptr);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return CreateHandle(&Card::streams, stream); }

// The card orders every stream against the default one.
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned int /*flags*/) {
  return cudaStreamCreate(stream);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  Card::Access()->Synchronize();
  return DestroyHandle(&Card::streams, stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Use(stream));
  return card->Synchronize();
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Use(stream));
  return card->Query();
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return CreateHandle(&Card::events, event); }

cudaError_t cudaEventDestroy(cudaEvent_t event) { return DestroyHandle(&Card::events, event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Use(stream));
  if (!card->events.contains(event)) {
    return Refuse(cudaErrorInvalidResourceHandle, "an event that does not exist");
  }
  *event = {true, std::make_shared<std::optional<double>>()};
  rehearsal::Timeline& timeline = card->timeline;
  timeline.Enqueue([&timeline, reached_us = event->reached_us](double start_us) {
    const double end_us = timeline.EndOf(start_us, kEventUs);
    const double step_us = timeline.settings().event_step_us;
    *reached_us = std::floor(end_us / step_us) * step_us;
    return end_us;
  });
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  const Card::Access card;
  RETURN_IF_CUDA_ERROR(card->Health());
  for (cudaEvent_t event : {start, end}) {
    if (!card->events.contains(event) || !event->recorded) {
      return Refuse(cudaErrorInvalidResourceHandle, "the time of an event that was not recorded");
    }
    if (!*event->reached_us) return Refuse(cudaErrorNotReady, "the time of an event not awaited");
  }
  *ms = static_cast<float>((**end->reached_us - **start->reached_us) / 1e3);
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
