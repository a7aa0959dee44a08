#include "autotune/cuda/gpu_backend.h"

#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "autotune/base/status.h"
#include "autotune/cublaslt/algorithm.h"
#include "autotune/cublaslt/planner.h"
#include "autotune/cuda/description.h"
#include "autotune/cuda/gpu_device.h"
#include "autotune/cuda/gpu_timer.h"
#include "autotune/cudnn/engine.h"
#include "autotune/cudnn/planner.h"
#include "autotune/described/described.h"
#include "autotune/problem/libraries.h"

namespace autotune::cuda {
namespace {

// These variables would change what the libraries offer, behind the back of the problem's key. The
// last would put launch overhead into every time.
void ClearOverrides() {
  for (const char* name : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                           "CUBLAS_EMULATE_DOUBLE_PRECISION", "CUDA_LAUNCH_BLOCKING"}) {
    unsetenv(name);
  }
}

// The GPU becomes device 0 on every thread, the libraries' own included.
absl::Status ShowOnly(int ordinal) {
  constexpr const char* kVariable = "CUDA_VISIBLE_DEVICES";
  std::string device = absl::StrCat(ordinal);
  if (const char* visible = std::getenv(kVariable)) {
    const std::vector<std::string> devices = absl::StrSplit(visible, ',', absl::SkipWhitespace());
    if (ordinal >= std::ssize(devices)) {
      return absl::FailedPreconditionError(
          absl::StrCat(kVariable, " lists only ", devices.size(), " GPUs"));
    }
    device = devices[ordinal];
  }
  setenv(kVariable, device.c_str(), 1);
  return absl::OkStatus();
}

absl::StatusOr<v1::Device> WithLibraries(v1::Device device, const cudnn::Site& site) {
  RETURN_IF_ERROR(cudnn::SelfTest(site));
  *device.add_libraries() = cudnn::LoadedLibrary();
  *device.add_libraries() = cublaslt::LoadedLibrary();
  return device;
}

void EnterThread() { cudaSetDevice(0); }

class GpuBackend : public Backend {
 public:
  explicit GpuBackend(int count) : count_(count) {}

  absl::StatusOr<v1::Device> Describe() override {
    ASSIGN_OR_RETURN(v1::Device device, DescribeGpu());
    RETURN_IF_ERROR(CreateLtHandle());
    return WithLibraries(std::move(device), cudnn::CudaOrdinal{0});
  }

  std::vector<std::string> Uuids() const override {
    std::vector<std::string> uuids(count_);
    for (int ordinal = 0; ordinal < count_; ++ordinal) {
      if (cudaDeviceProp properties{}; cudaGetDeviceProperties(&properties, ordinal) == cudaSuccess)
        uuids[ordinal] =
            absl::BytesToHexString({properties.uuid.bytes, sizeof(properties.uuid.bytes)});
    }
    return uuids;
  }

  absl::StatusOr<Hardware> Acquire() override {
    if (timer_ == nullptr) {
      ASSIGN_OR_RETURN(const v1::Device description, DescribeGpu());
      cudaStream_t stream = nullptr;
      // With a blocking stream, another thread that used the default stream would spoil a capture.
      RETURN_IF_ERROR(Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
                            "cudaStreamCreateWithFlags"));
      stream_.reset(stream);
      device_ = std::make_unique<GpuDevice>(stream, description.core_count());
      ASSIGN_OR_RETURN(auto stopwatch, Stopwatch::Create(*device_, stream, description.l2_bytes(),
                                                         description.core_count()));
      timer_ = std::make_unique<GpuTimer>(std::move(stopwatch));
    }
    return Hardware{device_.get(), timer_.get()};
  }

  absl::StatusOr<std::unique_ptr<Planner>> Open(const Problem& problem,
                                                const std::string& library) override {
    if (library == kCudnn) {
      return cudnn::OpenPlanner(
          problem.convolution(),
          {cudnn::CudaOrdinal{0}, timer_ != nullptr ? std::optional(stream_.get()) : std::nullopt,
           EnterThread});
    }
    if (library != kCublasLt) return CannotRun("its worker has no ", library);
    if (compute_capability_ == 0) {
      ASSIGN_OR_RETURN(const v1::Device description, DescribeGpu());
      compute_capability_ = description.compute_capability();
    }
    RETURN_IF_ERROR(CreateLtHandle());
    return cublaslt::OpenPlanner(problem.matmul(),
                                 {lt_.get(), stream_.get(), compute_capability_, EnterThread});
  }

 private:
  absl::Status CreateLtHandle() {
    if (lt_ != nullptr) return absl::OkStatus();
    RETURN_IF_ERROR(Check(cudaSetDevice(0), "cudaSetDevice"));
    ASSIGN_OR_RETURN(lt_, cublaslt::CreateHandle());
    return absl::OkStatus();
  }

  const int count_;
  int compute_capability_ = 0;
  Stream stream_;
  cublaslt::Handle lt_;
  std::unique_ptr<GpuDevice> device_;
  std::unique_ptr<GpuTimer> timer_;
};

class DevicelessBackend : public Backend {
 public:
  explicit DevicelessBackend(TargetDescription target) : target_(std::move(target)) {}

  absl::StatusOr<v1::Device> Describe() override {
    return WithLibraries(target_.device, cudnn::DescribedGpu{target_.json});
  }

  absl::StatusOr<Hardware> Acquire() override { return CannotRun("a described GPU runs nothing"); }

  absl::StatusOr<std::unique_ptr<Planner>> Open(const Problem& problem,
                                                const std::string& library) override {
    if (library != kCudnn) return CannotRun("cuBLASLt lists algorithms only on a real GPU");
    return cudnn::OpenPlanner(problem.convolution(), {cudnn::DescribedGpu{target_.json}});
  }

 private:
  const TargetDescription target_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeGpuBackend(std::optional<int> ordinal) {
  ClearOverrides();
  if (ordinal) RETURN_IF_ERROR(ShowOnly(*ordinal));
  int count = 0;
  RETURN_IF_ERROR(Check(cudaGetDeviceCount(&count), "cudaGetDeviceCount"));
  return std::make_unique<GpuBackend>(count);
}

absl::StatusOr<std::unique_ptr<Backend>> MakeDevicelessBackend(const std::string& target) {
  ClearOverrides();
  ASSIGN_OR_RETURN(TargetDescription description, DescribeTarget(target));
  return std::make_unique<DevicelessBackend>(std::move(description));
}

}  // namespace autotune::cuda
