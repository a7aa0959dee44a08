// Serves a few pages of plain text over HTTP. An idle connection holds no thread.
#ifndef SERVER_RPC_HTTP_H_
#define SERVER_RPC_HTTP_H_

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

struct MHD_Daemon;

namespace autotune {

class HttpServer {
 public:
  // Maps paths to pages, which may run concurrently. An error is served as 503, with its message.
  using Pages = std::map<std::string, std::function<absl::StatusOr<std::string>()>>;

  // Port 0 takes a free one.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address, Pages pages);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  int port() const { return port_; }

 private:
  explicit HttpServer(Pages pages) : pages_(std::move(pages)) {}

  Pages pages_;
  int port_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace autotune

#endif  // SERVER_RPC_HTTP_H_
