#include <spdlog/spdlog.h>

#include "autotune/v1/private.grpc.pb.h"
#include "server/private/lifetime.h"
#include "server/private/on_demand_devices.h"
#include "server/rpc/services.h"

namespace autotune {
namespace {

using PrivateBase =
    WithMethods<wire::PrivateDaemon::Service, wire::PrivateDaemon::WithRawCallbackMethod_Describe,
                wire::PrivateDaemon::WithRawCallbackMethod_Stop,
                wire::PrivateDaemon::WithRawCallbackMethod_OpenDevices>::Type;

class PrivateService : public PrivateBase {
 public:
  PrivateService(const PrivateParts& parts, Dispatcher& dispatcher)
      : parts_(parts), dispatcher_(dispatcher) {}

  UnaryReply* Describe(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Inline({context, request, response}, Role::kRead, [this](const Identity&) {
      parts_.idle_exit.NoteUse();
      return DescribeDaemon().SerializeAsString();
    });
  }

  UnaryReply* Stop(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Inline({context, request, response}, Role::kAdmin,
                              [](const Identity& caller) {
                                spdlog::info("{} stops the daemon", caller.Who());
                                EndDaemon();
                                return wire::StopResponse().SerializeAsString();
                              });
  }

  UnaryReply* OpenDevices(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<wire::OpenDevicesRequest>(
        {context, request, response}, Role::kAdmin, Work::kSweeping,
        std::bind_front(&OnDemandDevices::Open, &parts_.devices));
  }

 private:
  const PrivateParts parts_;
  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakePrivateService(const PrivateParts& parts,
                                                  Dispatcher& dispatcher) {
  return std::make_unique<PrivateService>(parts, dispatcher);
}

}  // namespace autotune
