#include "client/run/program_workers.h"

#include <re2/re2.h>

#include <algorithm>
#include <fstream>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "autotune/problem/device.h"
#include "autotune/supervisor/cuda_files.h"
#include "autotune/supervisor/process.h"

namespace autotune::run {

wire::OpenDevicesRequest WithEnvironment(wire::OpenDevicesRequest request,
                                         const std::string& library_path) {
  for (const std::string& entry : WorkerEnvironment(library_path)) {
    // The program may have chosen its GPU for itself. A MIG instance is seen only by its name.
    static const RE2 kNumberedGpus(R"(CUDA_VISIBLE_DEVICES=[-\d, ]*)");
    if (request.gpu_uuid().empty() || !RE2::FullMatch(entry, kNumberedGpus))
      request.add_environment(entry);
  }
  return request;
}

absl::StatusOr<wire::OpenDevicesResponse> OpenDevices(Connection& connection,
                                                      const wire::OpenDevicesRequest& request) {
  return connection.Call<wire::OpenDevicesResponse>("/autotune.wire.PrivateDaemon/OpenDevices",
                                                    request, absl::Now() + absl::Minutes(3));
}

std::optional<wire::OpenDevicesRequest> RequestFor(std::istream& maps, const std::string& gpu_uuid,
                                                   const std::string& library) {
  static const RE2 kMapping(R"( (/[^:;$]*)/lib(cudnn|cublasLt|cudart|nvrtc)\.so\.(\d+)[.\d]*$)",
                            RE2::Latin1);
  static const RE2 kInWheel(R"((.*/nvidia)/\w+/lib)", RE2::Latin1);
  std::map<std::string, std::string> folders;
  std::string cuda_major;
  for (std::string line, folder, name, major; std::getline(maps, line);) {
    if (!RE2::PartialMatch(line, kMapping, &folder, &name, &major)) continue;
    // Of two copies of a library, calls go to the one that was loaded first. That lies higher in
    // memory, and so later in the text.
    folders[absl::AsciiStrToLower(name)] = folder;
    if (name == "cublasLt") cuda_major = major;
  }
  if (folders.empty()) return std::nullopt;
  std::vector<std::string> path;
  const auto add = [&](const std::string& more) {
    if (!more.empty() && std::ranges::count(path, more) == 0) path.push_back(more);
  };
  // A system's folder may have another copy of the called library. Wheels do not, so one order,
  // and one set of workers, serves both libraries.
  const bool all_in_wheels = std::ranges::all_of(
      folders, [](const auto& each) { return RE2::FullMatch(each.second, kInWheel); });
  if (!all_in_wheels) add(folders[library]);
  for (const char* name : {"cudnn", "cublaslt", "cudart", "nvrtc"}) add(folders[name]);
  for (const auto& [name, folder] : folders) {
    if (std::string wheels; RE2::FullMatch(folder, kInWheel, &wheels))
      add(LibraryPathOf(wheels).value_or(""));
  }
  wire::OpenDevicesRequest request;
  request.set_kind(wire::OpenDevicesRequest::GPU);
  request.set_gpu_uuid(gpu_uuid);
  if (!cuda_major.empty()) request.add_environment(kCudaMajorVariable + cuda_major);
  return WithEnvironment(std::move(request), absl::StrJoin(path, ":"));
}

std::optional<wire::OpenDevicesRequest> ProgramWorkers::Note(pid_t process,
                                                             const std::string& gpu_uuid,
                                                             const v1::Library& library) {
  if (!enabled_) return std::nullopt;
  const std::string key = gpu_uuid + library.SerializeAsString();
  const MutexLock lock(mutex_);
  if (wanted_.contains(key)) return wanted_[key].request;
  std::ifstream maps(absl::StrCat("/proc/", process, "/maps"));
  std::optional<wire::OpenDevicesRequest> request = RequestFor(maps, gpu_uuid, library.name());
  if (request) wanted_[key] = {library, *request};
  return request;
}

bool ProgramWorkers::HasNoted() {
  const MutexLock lock(mutex_);
  return !wanted_.empty();
}

void ProgramWorkers::Start() {
  const MutexLock lock(mutex_);
  for (const auto& [key, wanted] : std::exchange(wanted_, {})) {
    const auto opened = OpenDevices(connection_, wanted.request);
    if (!opened.ok()) {
      notes_.Say(absl::StrCat("no worker starts with the program's libraries: ",
                              opened.status().message()));
    } else if (const v1::Library* got =
                   opened->devices().empty()
                       ? nullptr
                       : FindLibrary(opened->devices(0), wanted.library.name());
               got != nullptr && got->version() != wanted.library.version()) {
      notes_.Say(absl::StrCat("the program has ", got->name(), " ", wanted.library.version(),
                              ", but a worker with its library path loads ", got->version()));
    }
  }
}

}  // namespace autotune::run
