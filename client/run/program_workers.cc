#include "client/run/program_workers.h"

#include <re2/re2.h>

#include <algorithm>
#include <fstream>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "autotune/supervisor/cuda_files.h"
#include "autotune/supervisor/process.h"

namespace autotune::run {

absl::StatusOr<wire::OpenDevicesResponse> OpenDevices(Connection& connection,
                                                      wire::OpenDevicesRequest request,
                                                      const std::string& library_path) {
  for (const std::string& entry : WorkerEnvironment(library_path)) request.add_environment(entry);
  return connection.Call<wire::OpenDevicesResponse>("/autotune.wire.PrivateDaemon/OpenDevices",
                                                    request, absl::Now() + absl::Minutes(3));
}

std::string LibraryPathIn(std::istream& maps) {
  static const RE2 kLibrary(R"( (/[^:;$]*)/lib(cudnn|cublasLt|cudart|nvrtc)\.so[.\d]*$)",
                            RE2::Latin1);
  static const RE2 kInWheel(R"((.*/nvidia)/\w+/lib)", RE2::Latin1);
  // The first folder that has a library wins, so cuDNN's and cuBLAS's own go before the runtime's.
  std::map<std::string, std::string> loaded;
  for (std::string line, folder, name; std::getline(maps, line);) {
    if (RE2::PartialMatch(line, kLibrary, &folder, &name)) loaded.try_emplace(name, folder);
  }
  std::vector<std::string> path;
  const auto add = [&](const std::string& folders) {
    if (!folders.empty() && std::ranges::count(path, folders) == 0) path.push_back(folders);
  };
  for (const char* name : {"cudnn", "cublasLt", "cudart", "nvrtc"}) add(loaded[name]);
  for (const auto& [name, folder] : loaded) {
    if (std::string wheels; RE2::FullMatch(folder, kInWheel, &wheels))
      add(LibraryPathOf(wheels).value_or(""));
  }
  return absl::StrJoin(path, ":");
}

void ProgramWorkers::Note(pid_t process, const std::string& gpu_uuid, const std::string& library) {
  const MutexLock lock(mutex_);
  const std::string key = absl::StrCat(gpu_uuid, " ", library);
  if (!enabled_ || wanted_.contains(key)) return;
  std::ifstream maps(absl::StrCat("/proc/", process, "/maps"));
  if (std::string path = LibraryPathIn(maps); !path.empty())
    wanted_[key] = {gpu_uuid, std::move(path)};
}

void ProgramWorkers::Start() {
  const MutexLock one_at_a_time(start_mutex_);
  std::vector<Wanted> fresh;
  {
    const MutexLock lock(mutex_);
    for (auto& [key, wanted] : wanted_) {
      if (!std::exchange(wanted.asked, true)) fresh.push_back(wanted);
    }
  }
  for (const Wanted& wanted : fresh) {
    wire::OpenDevicesRequest request;
    request.set_kind(wire::OpenDevicesRequest::GPU);
    request.set_gpu_uuid(wanted.gpu_uuid);
    if (const auto opened = OpenDevices(connection_, request, wanted.library_path); !opened.ok())
      notes_.Say(absl::StrCat("no worker starts with the program's libraries: ",
                              opened.status().message()));
  }
}

}  // namespace autotune::run
