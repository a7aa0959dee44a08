#include "client/preload/launcher.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

#include "client/preload/driver.h"
#include "client/preload/protocol.h"

namespace autotune::preload {
namespace {

const std::string& RunFolder() {
  static const auto& folder = *new std::string([] {
    const char* value = secure_getenv(kFolderVariable);
    return value != nullptr ? value : "";
  }());
  return folder;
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
  const timeval patience = {RunCallCounters()->patience_s, 0};
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  if (TEMP_FAILURE_RETRY(connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof(address))) !=
          0 ||
      !IsOwnUser(fd) ||
      TEMP_FAILURE_RETRY(send(fd, request.data(), request.size(), MSG_NOSIGNAL)) !=
          std::ssize(request)) {
    return false;
  }
  shutdown(fd, SHUT_WR);
  for (std::array<char, 1024> part{};;) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(fd, part.data(), part.size(), 0));
    if (count <= 0) return count == 0 && !reply.empty();
    reply.append(part.data(), count);
  }
}

}  // namespace

CallCounters* RunCallCounters() {
  static CallCounters* const kCallCounters =
      RunFolder().empty() ? nullptr : CallCounters::Open(RunFolder() + "/" + kCallCountersName);
  return kCallCounters;
}

Reply AskRun(Request request, CUstream stream) {
  static std::atomic<bool> gone = false;
  const Reply nothing{.row = CallCounters::kRows - 1};
  if (gone) return nothing;
  request.gpu = DescribeGpu(CurrentGpu());
  if (request.context.reason == kTensorOpAlgorithm)
    request.context.reason = request.gpu.compute_capability >= 80 ? kNoReason : kSpecialMath;
  request.may_wait = IsOutsideCapture(stream);
  const int saved_errno = errno;
  const std::string encoded = Encode(request);
  std::string reply;
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool answered = fd >= 0 && Exchange(fd, encoded, reply);
  if (fd >= 0) close(fd);
  if (fd >= 0 && !answered) gone = true;
  errno = saved_errno;
  return answered ? DecodeReply(reply) : nothing;
}

}  // namespace autotune::preload
