// Accepts connections for gRPC, which would never accept again once it had run out of descriptors.
#ifndef SERVER_RPC_LISTENER_H_
#define SERVER_RPC_LISTENER_H_

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/base/mutex.h"

namespace autotune {

// Holds a listening socket for each address of HOST:PORT, IPv4 first, all on one port. Port 0 takes
// a free one. The caller of ListenOn owns them.
struct Sockets {
  std::vector<int> fds;
  int port = 0;
};
absl::StatusOr<Sockets> ListenOn(const std::string& address);
// Replaces any file at `path` with a Unix socket that only this process's user can connect to.
absl::StatusOr<Sockets> ListenOnPath(const std::string& path);

// Thread-safe.
class Listener {
 public:
  // This callback gets each connection, and owns it. `own` says that it came from ConnectToSelf.
  using Take = std::function<void(int listening_fd, int fd, bool own)>;

  // While few descriptors are left, the listener closes new connections at once, to keep those
  // descriptors for the store and the workers.
  Listener(Sockets sockets, Take take);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int port() const { return sockets_.port; }

  // Calls `use` with a new connection to this listener. `use` must not close it.
  absl::Status ConnectToSelf(const std::function<absl::Status(int fd)>& use);

  // Closes the listening sockets. The connections stay open.
  void StopAccepting();
  // Ends every connection that is still open, so that a write to it fails.
  void HangUp();

 private:
  void Run(const std::stop_token& stop);
  // Returns whether to go on at once.
  bool Accept(int listening_fd);

  const Sockets sockets_;
  const Take take_;
  bool refusing_ = false;
  Mutex mutex_;
  // Holds the names of both ends of each of ConnectToSelf's connections.
  std::set<std::string> own_ ABSL_GUARDED_BY(mutex_);
  // Maps each accepted descriptor to its inode, since its owner may have closed it and reused it.
  std::map<int, ino_t> accepted_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace autotune

#endif  // SERVER_RPC_LISTENER_H_
