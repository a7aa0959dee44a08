// Makes the gRPC services. A handler checks, calls one thing and replies.
#ifndef SERVER_RPC_SERVICES_H_
#define SERVER_RPC_SERVICES_H_

#include <memory>

#include "server/rpc/dispatcher.h"
#include "server/rpc/server.h"

namespace grpc {
class Service;
}

namespace autotune {

// `Type` is `Service` with each of `Methods` on the callback API and its messages left encoded.
template <typename Service, template <typename> class... Methods>
struct WithMethods {
  using Type = Service;
};
template <typename Service, template <typename> class First, template <typename> class... Rest>
struct WithMethods<Service, First, Rest...> : WithMethods<First<Service>, Rest...> {};

std::unique_ptr<grpc::Service> MakeAutotunerService(const Served& served, Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> MakeAdminService(const Served& served, Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> MakePrivateService(const PrivateParts& parts,
                                                  Dispatcher& dispatcher);

}  // namespace autotune

#endif  // SERVER_RPC_SERVICES_H_
