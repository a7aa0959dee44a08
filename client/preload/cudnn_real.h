// Calls the real cuDNN, for the preloaded library's own use.
#ifndef CLIENT_PRELOAD_CUDNN_REAL_H_
#define CLIENT_PRELOAD_CUDNN_REAL_H_

#include <cudnn_graph.h>

#include <memory>

#include "client/preload/loader.h"

#define REAL_CUDNN(name) AUTOTUNED_REAL(decltype(name), #name, "libcudnn.so.9")

namespace autotune::preload {

struct DestroyDescriptor {
  void operator()(void* raw) const { REAL_CUDNN(cudnnBackendDestroyDescriptor)(raw); }
};
// Owns a descriptor. It is null if cuDNN failed to make one.
using OwnDescriptor = std::unique_ptr<void, DestroyDescriptor>;

inline OwnDescriptor MakeDescriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t raw = nullptr;
  REAL_CUDNN(cudnnBackendCreateDescriptor)(type, &raw);
  return OwnDescriptor(raw);
}

// Set, Get and Finalize return whether cuDNN succeeded.
inline bool Set(void* descriptor, cudnnBackendAttributeName_t attribute,
                cudnnBackendAttributeType_t tag, const auto* values, int64_t count = 1) {
  return descriptor != nullptr && REAL_CUDNN(cudnnBackendSetAttribute)(
                                      descriptor, attribute, tag, count,
                                      static_cast<const void*>(values)) == CUDNN_STATUS_SUCCESS;
}

// `count` is the room in `values` on entry, and the number of values on return.
inline bool Get(void* descriptor, cudnnBackendAttributeName_t attribute,
                cudnnBackendAttributeType_t tag, auto* values, int64_t& count) {
  return REAL_CUDNN(cudnnBackendGetAttribute)(descriptor, attribute, tag, count, &count,
                                              static_cast<void*>(values)) == CUDNN_STATUS_SUCCESS;
}

inline bool Finalize(void* descriptor) {
  return REAL_CUDNN(cudnnBackendFinalize)(descriptor) == CUDNN_STATUS_SUCCESS;
}

}  // namespace autotune::preload

#endif  // CLIENT_PRELOAD_CUDNN_REAL_H_
