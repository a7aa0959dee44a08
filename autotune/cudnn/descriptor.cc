#include "autotune/cudnn/descriptor.h"

#include <algorithm>

namespace autotune::cudnn {

absl::Status Check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  // cudnnGetLastErrorString is left out: it may hold the text of an earlier call.
  const std::string message = absl::StrCat("cuDNN, ", call, ": ", cudnnGetErrorString(status));
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    return absl::ResourceExhaustedError(message);
  }
  if (status == CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED) {
    return absl::InternalError(
        message +
        ". A part of cuDNN is missing, or the driver, which 9.28 needs even with no GPU: put the "
        "toolkit's stubs/libcuda.so on LD_LIBRARY_PATH as libcuda.so.1");
  }
  const int category = CUDNN_STATUS_CATEGORY(status);
  if (category == CUDNN_STATUS_NOT_SUPPORTED) return CannotRun(message);
  if (category == CUDNN_STATUS_BAD_PARAM) return absl::FailedPreconditionError(message);
  return absl::InternalError(message);
}

Descriptor::State::~State() {
  if (raw != nullptr) cudnnBackendDestroyDescriptor(raw);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  state_->status = cudnnBackendCreateDescriptor(type, &state_->raw);
}

Descriptor& Descriptor::SetRaw(Attribute attribute, cudnnBackendAttributeType_t tag, int64_t count,
                               const void* values) {
  if (state_->status == CUDNN_STATUS_SUCCESS && count > 0) {
    state_->status = cudnnBackendSetAttribute(get(), attribute, tag, count, values);
  }
  return *this;
}

Descriptor& Descriptor::Set(Attribute attribute, const std::vector<Descriptor>& parts) {
  std::vector<cudnnBackendDescriptor_t> raw;
  raw.reserve(parts.size());
  for (const Descriptor& part : parts) {
    raw.push_back(part.get());
    state_->parts.push_back(part.state_);
  }
  return SetRaw(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(raw), raw.data());
}

cudnnStatus_t Descriptor::TryFinalize() {
  if (state_->status == CUDNN_STATUS_SUCCESS) state_->status = cudnnBackendFinalize(get());
  return state_->status;
}

absl::Status Descriptor::Finalize(const char* what) { return Check(TryFinalize(), what); }

absl::StatusOr<int64_t> Descriptor::GetRaw(Attribute attribute, cudnnBackendAttributeType_t tag,
                                           int64_t most, void* values) const {
  int64_t count = 0;
  RETURN_IF_ERROR(Check(cudnnBackendGetAttribute(get(), attribute, tag, most, &count, values),
                        "reading an attribute"));
  return values == nullptr ? count : std::min(count, most);
}

absl::StatusOr<std::string> Descriptor::GetText(Attribute attribute) const {
  ASSIGN_OR_RETURN(const int64_t size, GetRaw(attribute, CUDNN_TYPE_CHAR, 0, nullptr));
  ASSIGN_OR_RETURN(const std::vector<char> text, GetAll<char>(attribute, size));
  return std::string(text.begin(), std::ranges::find(text, '\0'));
}

absl::StatusOr<std::vector<Descriptor>> Descriptor::GetParts(Attribute attribute,
                                                             cudnnBackendDescriptorType_t type,
                                                             int64_t most) const {
  if (most == 0) {
    ASSIGN_OR_RETURN(most, GetRaw(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr));
  }
  std::vector<Descriptor> parts;
  if (most == 0) return parts;
  std::vector<cudnnBackendDescriptor_t> raw(most);
  for (cudnnBackendDescriptor_t& slot : raw) {
    const Descriptor& part = parts.emplace_back(type);
    part.state_->parts.push_back(state_);
    slot = part.get();
  }
  // cuDNN may deliver fewer than it announced.
  ASSIGN_OR_RETURN(const int64_t count,
                   GetRaw(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, raw.data()));
  parts.erase(parts.begin() + count, parts.end());
  return parts;
}

}  // namespace autotune::cudnn
