// The describe command.
#include "autotune/described/described.h"
#include "autotune/problem/device.h"
#include "autotune/supervisor/cuda_files.h"
#include "autotune/supervisor/remote_device.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"

namespace autotune::cli {

absl::StatusOr<bool> Describe(const Options& options) {
  const bool real = options.device.empty();
  ASSIGN_OR_RETURN(const std::string library_path, LibraryPathOf(options.library_folder));
  RemoteDevice::Options asked{
      .name = "the GPU", .measures = real, .environment = WorkerEnvironment(library_path)};
  ASSIGN_OR_RETURN(const std::string worker, CudaWorker(asked.environment));
  asked.command = {worker, real ? "gpu" : "target",
                   real ? absl::StrCat(options.gpu) : options.device};
  const auto device = RemoteDevice::Open(std::move(asked));
  if (!device.ok())
    return At(real ? absl::StrCat("GPU ", options.gpu) : Printable(options.device),
              device.status());

  // cuDNN tells its view of the device beside any convolution.
  const Fields smallest = {{"n", "1"}, {"c", "8"}, {"k", "8"}, {"h", "1"}, {"r", "1"}};
  ASSIGN_OR_RETURN(const Problem any, ProblemFromFields(ProblemKind::kConvolution, smallest, {}));
  ASSIGN_OR_RETURN(const std::string json, (*device)->Facts(any));
  ASSIGN_OR_RETURN(const TargetDescription description, ParseDescription(json));
  const v1::Device& seen = (*device)->description();
  // cuBLASLt's version stands in for CUDA's, which XLA asks only about fp8.
  ASSIGN_OR_RETURN(const std::string file,
                   TargetFile(description, FindLibrary(seen, kCudnn)->version(),
                              FindLibrary(seen, kCublasLt)->version()));
  RETURN_IF_ERROR(WriteOut(options.out, file));
  return true;
}

}  // namespace autotune::cli
