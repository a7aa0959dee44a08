#include "client/preload/process.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

namespace autotune::preload {
namespace {

// Longer than `run` waits for the daemon.
constexpr timeval kPatience = {30, 0};

// The library itself may be of another major version than the caller's.
bool IsInterposer(void* function, std::string_view library) {
  Dl_info info{};
  return function != nullptr && dladdr(function, &info) != 0 &&
         !std::string_view(basename(info.dli_fname)).starts_with(library);
}

// Once the run has ended, anyone can make a folder of its name.
bool IsOwnUser(int fd) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

bool Exchange(int fd, const std::string& request, std::string& reply) {
  const std::string path = RunFolder() + "/" + kSocketName;
  sockaddr_un address{AF_UNIX, {}};
  if (path.copy(address.sun_path, sizeof(address.sun_path) - 1) != path.size()) return false;
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof(kPatience));
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof(kPatience));
  if (TEMP_FAILURE_RETRY(connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof(address))) !=
          0 ||
      !IsOwnUser(fd) ||
      TEMP_FAILURE_RETRY(send(fd, request.data(), request.size(), MSG_NOSIGNAL)) !=
          std::ssize(request)) {
    return false;
  }
  shutdown(fd, SHUT_WR);
  for (std::array<char, 4096> buffer{};;) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(fd, buffer.data(), buffer.size(), 0));
    if (count <= 0) return count == 0;
    reply.append(buffer.data(), count);
  }
}

}  // namespace

void* RealFunction(const char* name, const char* version) {
  // Such as "libcudnn".
  const std::string library(version, std::strcspn(version, "."));
  // Another preloaded library keeps its turn.
  void* next = dlsym(RTLD_NEXT, name);
  // Nothing comes next where this library was loaded late. dlsym never finds our own functions.
  if (next == nullptr) next = dlsym(RTLD_DEFAULT, name);
  if (IsInterposer(next, library)) return next;
  // Python loads its libraries out of the reach of RTLD_NEXT, and a wheel may have renamed them.
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* all) {
        static_cast<std::vector<std::string>*>(all)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  void* function = nullptr;
  for (const std::string& path : paths) {
    if (function != nullptr || !std::string_view(basename(path.c_str())).starts_with(library))
      continue;
    // It is never closed, so the function stays.
    if (void* loaded = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD))
      function = dlvsym(loaded, name, version);
  }
  // The program must not find an error of ours.
  dlerror();
  return function;
}

const std::string& RunFolder() {
  static const auto& folder = *new std::string([] {
    const char* value = secure_getenv(kFolderVariable);
    return value != nullptr ? value : "";
  }());
  return folder;
}

Tally* RunTally() {
  static Tally* const kTally =
      RunFolder().empty() ? nullptr : Tally::Open(RunFolder() + "/" + kTallyName);
  return kTally;
}

std::string AskRun(const std::string& request) {
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) return "";
  std::string reply;
  const bool whole = Exchange(fd, request, reply);
  close(fd);
  return whole ? reply : "";
}

bool Tf32IsSwitchedOff() {
  const char* value = std::getenv("NVIDIA_TF32_OVERRIDE");
  return value != nullptr && std::strcmp(value, "1") != 0;
}

}  // namespace autotune::preload
