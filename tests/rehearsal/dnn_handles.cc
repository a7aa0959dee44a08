// cuDNN's handles, which the real library makes only with a GPU.
#include "tests/rehearsal/card.h"
#include "tests/rehearsal/dnn_shadow.h"

// NOLINTNEXTLINE(readability-identifier-naming): the library's name for it.
struct cudnnContext {
  cudaStream_t stream = nullptr;
  bool in_use = false;
};

namespace rehearsal {

HandleInUse::HandleInUse(cudnnHandle_t handle) {
  const Card::Access card;
  if (!card->handles.contains(handle)) {
    LogRefusal("a cuDNN handle that does not exist");
  } else if (std::exchange(handle->in_use, true)) {
    LogRefusal("a cuDNN handle that another thread is using");
  } else {
    handle_ = handle;
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the card was made, and its settings read, before.
HandleInUse::~HandleInUse() {
  const Card::Access card;
  if (card->handles.contains(handle_)) handle_->in_use = false;
}

cudaStream_t HandleInUse::stream() const { return handle_->stream; }

}  // namespace rehearsal

using rehearsal::Card;
using rehearsal::HandleInUse;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const Card::Access card;
  if (card->Health() != cudaSuccess) return CUDNN_STATUS_NOT_INITIALIZED;
  card->handles.insert(*handle = new cudnnContext());
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  if (!HandleInUse(handle).ok()) return CUDNN_STATUS_BAD_PARAM;
  Card::Access()->handles.erase(handle);
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  const HandleInUse use(handle);
  if (!use.ok()) return CUDNN_STATUS_BAD_PARAM;
  if (stream != nullptr && !Card::Access()->streams.contains(stream)) {
    return rehearsal::Refuse(CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH,
                             "a stream that does not exist");
  }
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t* stream) {
  const HandleInUse use(handle);
  if (use.ok()) *stream = use.stream();
  return use.ok() ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
