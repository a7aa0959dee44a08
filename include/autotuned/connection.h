// Makes any call of the daemon's API, without gRPC's headers. Link with autotuned::client. For
// looking up and tuning, client.h is simpler.
//
//   absl::StatusOr<autotune::v1::ListDevicesResponse> ListDevices() {
//     const auto options = autotune::ConnectionOptions::FromEnvironment();
//     const auto connection = autotune::Connection::Create(options);
//     if (!connection.ok()) return connection.status();
//     const autotune::v1::ListDevicesRequest request;
//     return (*connection)->Call<autotune::v1::ListDevicesResponse>("ListDevices", request);
//   }

#ifndef AUTOTUNED_CONNECTION_H_
#define AUTOTUNED_CONNECTION_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

struct ConnectionOptions {
  // An address is HOST:PORT or unix:/PATH. With several, separated by commas, the first that
  // answers is used.
  std::string addresses = "127.0.0.1:7717";
  // Give the token that the daemon asks for, or a file that holds it. The file wins over the token.
  std::string token;
  std::string token_file;
  // TLS is used if this is set, or if any of the PEM files below is named. Without `ca_file`, the
  // system's authorities are trusted.
  bool tls = false;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;

  // Reads AUTOTUNED_SERVER, _TOKEN, _TOKEN_FILE, _TLS=1, _TLS_CA, _TLS_CERT and _TLS_KEY.
  static ConnectionOptions FromEnvironment();
};

// A method is named like "Lookup" or "Admin/Stats", or by its whole gRPC path, which starts with a
// slash. Errors are the daemon's, or UNAVAILABLE if no daemon answers. A call whose daemon goes
// away is tried again for up to ten seconds, within its deadline. Thread-safe.
class Connection {
 public:
  using Message = google::protobuf::Message;

  // The connection opens on the first call. INVALID_ARGUMENT means a malformed option.
  static absl::StatusOr<std::unique_ptr<Connection>> Create(const ConnectionOptions& options);
  virtual ~Connection() = default;

  // Calls a method with one reply.
  template <typename Response>
  absl::StatusOr<Response> Call(const std::string& method, const Message& request,
                                absl::Time deadline = absl::InfiniteFuture()) {
    Response response;
    absl::Status status = Exchange(method, request, response, nullptr, deadline);
    if (!status.ok()) return status;
    return response;
  }

  // Works like Call, but fills the caller's message. Most of the time of a large lookup goes to
  // allocating its answers, which a response on a google::protobuf::Arena saves.
  absl::Status CallInto(const std::string& method, const Message& request, Message& response,
                        absl::Time deadline = absl::InfiniteFuture()) {
    return Exchange(method, request, response, nullptr, deadline);
  }

  // Calls a method with a stream of replies, which `receive` gets on the caller's thread. Once a
  // reply has come, the call fails if its daemon goes away. Tune is the exception: it starts again
  // on another daemon, and may then repeat answers.
  template <typename Event>
  absl::Status Stream(const std::string& method, const Message& request,
                      const std::function<void(const Event&)>& receive,
                      absl::Time deadline = absl::InfiniteFuture()) {
    Event event;
    return Exchange(method, request, event, [&] { receive(event); }, deadline);
  }

 private:
  // With `on_event` the call is a stream, and each event is put in `response`.
  virtual absl::Status Exchange(const std::string& method, const Message& request,
                                Message& response, const std::function<void()>& on_event,
                                absl::Time deadline) = 0;
};

}  // namespace autotune

#endif  // AUTOTUNED_CONNECTION_H_
