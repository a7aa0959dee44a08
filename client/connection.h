#ifndef AUTOTUNE_CLIENT_CONNECTION_H_
#define AUTOTUNE_CLIENT_CONNECTION_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// The daemon's calls, one attempt each, with no gRPC in sight. UNAVAILABLE means that no daemon
// answers. Thread-safe.
class Connection {
 public:
  template <typename Message>
  using Receiver = std::function<void(const Message&)>;

  // It connects on the first call. INVALID_ARGUMENT if `address` is not HOST:PORT.
  static absl::StatusOr<std::unique_ptr<Connection>> Create(const std::string& address);
  virtual ~Connection() = default;

  virtual absl::StatusOr<v1::LookupResponse> Lookup(const v1::LookupRequest& request,
                                                    absl::Time deadline) = 0;
  virtual absl::Status Tune(const v1::TuneRequest& request, const Receiver<v1::TuneEvent>& receive,
                            absl::Time deadline) = 0;
  virtual absl::Status Advise(const v1::AdviseRequest& request,
                              const Receiver<v1::AdviseEvent>& receive) = 0;
  virtual absl::Status ListCandidates(const v1::ListCandidatesRequest& request,
                                      const Receiver<v1::ListCandidatesResponse>& receive) = 0;
  virtual absl::StatusOr<v1::ListDevicesResponse> ListDevices() = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_CONNECTION_H_
