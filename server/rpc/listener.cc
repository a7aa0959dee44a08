#include "server/rpc/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "autotune/base/address.h"

namespace autotune {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void SetOption(int fd, int level, int option, int value) {
  setsockopt(fd, level, option, &value, sizeof(value));
}

struct Endpoint {
  std::string host;
  std::string port;
};

// `which` is getsockname or getpeername.
Endpoint EndOf(int fd, int (*which)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  which(fd, address, &size);
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return {std::string(absl::StripPrefix(host.data(), "::ffff:")), port.data()};
}

std::string NameOf(const Endpoint& client, const Endpoint& server) {
  return absl::StrCat(client.host, " ", client.port, " ", server.host);
}

using AddressList = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

AddressList Resolve(const Endpoint& endpoint, int family) {
  const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(endpoint.host.c_str(), endpoint.port.c_str(), &hints, &found);
  return {error == 0 ? found : nullptr, freeaddrinfo};
}

// Adds the sockets that it can bind, and sets the port. Returns false if an address is in use.
bool Bind(const Endpoint& endpoint, int family, Sockets& sockets) {
  const AddressList addresses = Resolve(endpoint, family);
  std::set<std::string> seen;
  for (const addrinfo* next = addresses.get(); next != nullptr; next = next->ai_next) {
    if (!seen.emplace(reinterpret_cast<char*>(next->ai_addr), next->ai_addrlen).second) continue;
    // The port lies at the same place in both families.
    if (sockets.port != 0)
      reinterpret_cast<sockaddr_in*>(next->ai_addr)->sin_port = htons(sockets.port);
    const int fd = socket(family, SOCK_STREAM | kSocketFlags, 0);
    SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (family == AF_INET6) SetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(fd, next->ai_addr, next->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
      sockets.fds.push_back(fd);
      sockets.port = std::stoi(EndOf(fd, getsockname).port);
      continue;
    }
    const bool in_use = errno == EADDRINUSE;
    close(fd);
    if (in_use) return false;
  }
  return true;
}

// Descriptors are given out from the lowest, so those past this one stay free for other uses.
int LastForConnections() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const auto count = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT32_MAX));
  return count - std::min(count / 4, 256);
}

ino_t InodeOf(int fd) {
  struct stat facts{};
  return fstat(fd, &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

absl::StatusOr<Sockets> ListenOn(const std::string& address) {
  ASSIGN_OR_RETURN(const std::string host, HostOf(address));
  const Endpoint endpoint{std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]")),
                          address.substr(host.size() + 1)};
  Sockets sockets;
  bool free = true;
  if (endpoint.host == "0.0.0.0" || endpoint.host == "::") {
    // One socket of IPv6 takes both families, where the host has it.
    free = Bind({"::", endpoint.port}, AF_INET6, sockets) &&
           (!sockets.fds.empty() || Bind({"0.0.0.0", endpoint.port}, AF_INET, sockets));
  } else {
    free = Bind(endpoint, AF_INET, sockets) && Bind(endpoint, AF_INET6, sockets);
  }
  if (free && !sockets.fds.empty()) return sockets;
  for (const int fd : sockets.fds) close(fd);
  return absl::UnavailableError(
      absl::StrCat(Quoted(address), ": it is in use, or is no address of this host"));
}

absl::StatusOr<Sockets> ListenOnPath(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  unlink(address.sun_path);
  const int fd = socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0);
  // Nobody can connect between bind and listen.
  if (bind(fd, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0 &&
      chmod(address.sun_path, S_IRUSR | S_IWUSR) == 0 && listen(fd, SOMAXCONN) == 0) {
    return Sockets{{fd}};
  }
  const absl::Status failure = absl::UnavailableError(
      absl::StrCat("cannot listen on ", Quoted(path), ": ", std::strerror(errno)));
  close(fd);
  return failure;
}

Listener::Listener(Sockets sockets, Take take)
    : sockets_(std::move(sockets)),
      take_(std::move(take)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Listener::~Listener() { StopAccepting(); }

void Listener::StopAccepting() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  // Shutting the sockets down ends the thread's poll.
  for (const int fd : sockets_.fds) shutdown(fd, SHUT_RDWR);
  thread_.join();
  for (const int fd : sockets_.fds) close(fd);
}

void Listener::HangUp() {
  const MutexLock lock(mutex_);
  for (const auto& [fd, inode] : accepted_) {
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) continue;
    if (InodeOf(copy) == inode) shutdown(copy, SHUT_RDWR);
    close(copy);
  }
}

void Listener::Run(const std::stop_token& stop) {
  std::vector<pollfd> waits;
  waits.reserve(sockets_.fds.size());
  for (const int fd : sockets_.fds) waits.push_back({fd, POLLIN, 0});
  for (poll(waits.data(), waits.size(), 1000); !stop.stop_requested();
       poll(waits.data(), waits.size(), 1000)) {
    for (const pollfd& wait : waits) {
      if (wait.revents != 0 && !Accept(wait.fd)) absl::SleepFor(absl::Milliseconds(50));
    }
  }
}

bool Listener::Accept(int listening_fd) {
  const int fd = accept4(listening_fd, nullptr, nullptr, kSocketFlags);
  if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)) return true;
  const bool refused = fd < 0 || fd >= LastForConnections();
  if (refused && !refusing_) {
    spdlog::error("refusing connections: {}",
                  fd < 0 ? std::strerror(errno) : "few file descriptors are left");
  }
  if (!refused && refusing_) spdlog::info("accepting connections again");
  refusing_ = refused;
  if (fd < 0) return false;
  const std::string name = NameOf(EndOf(fd, getpeername), EndOf(fd, getsockname));
  bool own = false;
  if (const MutexLock lock(mutex_); !own_.empty()) own = own_.erase(name) > 0;
  if (refused) return close(fd) == 0;
  SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  {
    const MutexLock lock(mutex_);
    accepted_[fd] = InodeOf(fd);
  }
  take_(listening_fd, fd, own);
  return true;
}

absl::Status Listener::ConnectToSelf(const std::function<absl::Status(int fd)>& use) {
  Endpoint server = EndOf(sockets_.fds[0], getsockname);
  if (server.host == "::" || server.host == "0.0.0.0") server.host = "127.0.0.1";
  const AddressList address = Resolve(server, AF_UNSPEC);
  const int fd = address ? socket(address->ai_family, SOCK_STREAM | kSocketFlags, 0) : -1;
  if (fd < 0) return absl::UnavailableError(absl::StrCat("no socket: ", std::strerror(errno)));
  std::string name;
  // No other connection can have its name until this one has been accepted, which erases it.
  const absl::Cleanup forget = [&] {
    const MutexLock lock(mutex_);
    own_.erase(name);
    close(fd);
  };
  {
    const MutexLock lock(mutex_);
    if (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
      return absl::UnavailableError(absl::StrCat("no connection: ", std::strerror(errno)));
    own_.insert(name = NameOf(EndOf(fd, getsockname), server));
  }
  return use(fd);
}

}  // namespace autotune
