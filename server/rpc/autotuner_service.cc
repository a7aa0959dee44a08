#include <spdlog/spdlog.h>

#include "absl/cleanup/cleanup.h"
#include "autotune/base/clock.h"
#include "autotune/base/text.h"
#include "autotune/v1/service.grpc.pb.h"
#include "server/admin/models.h"
#include "server/rpc/config_calls.h"
#include "server/rpc/services.h"
#include "server/rpc/torch_calls.h"
#include "server/rpc/xla_calls.h"
#include "server/serving/advice.h"
#include "server/serving/answer_cache.h"
#include "server/serving/offers.h"

namespace autotune {
namespace {

using AutotunerBase = WithMethods<
    v1::Autotuner::Service, v1::Autotuner::WithRawCallbackMethod_Lookup,
    v1::Autotuner::WithRawCallbackMethod_Tune, v1::Autotuner::WithRawCallbackMethod_Advise,
    v1::Autotuner::WithRawCallbackMethod_ListCandidates,
    v1::Autotuner::WithRawCallbackMethod_ListDevices,
    v1::Autotuner::WithRawCallbackMethod_LookupXla, v1::Autotuner::WithRawCallbackMethod_PushXla,
    v1::Autotuner::WithRawCallbackMethod_LookupConfigs,
    v1::Autotuner::WithRawCallbackMethod_ListConfigs,
    v1::Autotuner::WithRawCallbackMethod_PushConfigs,
    v1::Autotuner::WithRawCallbackMethod_ClaimConfig,
    v1::Autotuner::WithRawCallbackMethod_ListOffers,
    v1::Autotuner::WithRawCallbackMethod_LookupOffers,
    v1::Autotuner::WithRawCallbackMethod_ReserveGpus,
    v1::Autotuner::WithRawCallbackMethod_PutModel>::Type;

// A few reads of the store take less time than handing the call to another thread.
constexpr size_t kMostBriefBytes = 1024;

// Returns the request's bytes, which `whole` then holds.
absl::string_view Flatten(const Bytes& request, grpc::Slice& whole) {
  if (request.Length() > 0 && !request.TrySingleSlice(&whole).ok())
    static_cast<void>(request.DumpToSingleSlice(&whole));
  return {reinterpret_cast<const char*>(whole.begin()), whole.size()};
}

bool IsBrief(const v1::LookupRequest& terms) {
  return !terms.heuristic() && !terms.neighbour() && !terms.queue() && terms.build_id().empty() &&
         terms.families().empty();
}

class AutotunerService : public AutotunerBase {
 public:
  AutotunerService(const Served& served, Dispatcher& dispatcher)
      : served_(served), dispatcher_(dispatcher) {}

  UnaryReply* Lookup(Context* context, const Bytes* request, Bytes* response) override {
    grpc::Slice whole;
    const absl::string_view bytes = Flatten(*request, whole);
    if (bytes.size() <= kMostBriefBytes) {
      const absl::StatusOr<EncodedLookup> lookup = EncodedLookup::Split(bytes);
      if (lookup.ok() && IsBrief(lookup->terms)) {
        return dispatcher_.Inline(
            {context, request, response}, Role::kRead,
            [&](const Identity& who) { return LookUp(who, *lookup, nullptr); });
      }
    }
    const bool lists = HasField(bytes, v1::LookupRequest::kHeuristicFieldNumber) ||
                       HasField(bytes, v1::LookupRequest::kNeighbourFieldNumber);
    return dispatcher_.Unary<std::string>(
        {context, request, response}, Role::kRead, lists ? Work::kListing : Work::kAnswering,
        [this](const CallInfo& call, const std::string& asked) -> absl::StatusOr<std::string> {
          ASSIGN_OR_RETURN(const EncodedLookup lookup, EncodedLookup::Split(asked));
          return LookUp(call.identity, lookup, call.caller.gone);
        });
  }

  StreamReply* Tune(Context* context, const Bytes* request) override {
    return dispatcher_.Stream<std::string>({context, request}, Role::kTune, Work::kTuning,
                                           [this](const CallInfo& call, std::string asked) {
                                             return served_.answerer.Tune(std::move(asked),
                                                                          call.caller);
                                           });
  }

  StreamReply* Advise(Context* context, const Bytes* request) override {
    return dispatcher_.Stream<v1::AdviseRequest>(
        {context, request}, Role::kTune, Work::kTuning,
        [this](const CallInfo& call, const v1::AdviseRequest& asked) {
          return autotune::Advise(served_.answerer, served_.fleet, asked, call.caller);
        });
  }

  StreamReply* ListCandidates(Context* context, const Bytes* request) override {
    using Response = v1::ListCandidatesResponse;
    const auto handle = [this](const CallInfo& call, v1::ListCandidatesRequest asked) {
      return Refill<Response>([this, &caller = call.caller, asked = std::move(asked)](
                                  const Send<Response>& send) -> absl::StatusOr<bool> {
        RETURN_IF_ERROR(served_.answerer.ListCandidates(asked, caller.gone, send));
        return false;
      });
    };
    return dispatcher_.Stream<v1::ListCandidatesRequest>({context, request}, Role::kTune,
                                                         Work::kSweeping, handle);
  }

  UnaryReply* ListDevices(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::ListDevicesRequest>(
        {context, request, response}, Role::kRead, Work::kAnswering,
        [this](const v1::ListDevicesRequest&) { return served_.overview.ListDevices(); });
  }

  UnaryReply* LookupXla(Context* context, const Bytes* request, Bytes* response) override {
    const auto handle = [this](const CallInfo& call,
                               v1::LookupXlaRequest asked) -> NewStream<v1::LookupXlaResponse> {
      if (asked.queue() || asked.tune()) RETURN_IF_ERROR(call.identity.Require(Role::kTune));
      return autotune::LookupXla(served_.answerer, served_.fleet, served_.store, served_.committer,
                                 std::move(asked), call.caller);
    };
    return dispatcher_.Unary<v1::LookupXlaRequest>({context, request, response}, Role::kRead,
                                                   Work::kListing, handle);
  }

  UnaryReply* PushXla(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::PushXlaRequest>(
        {context, request, response}, Role::kPush, Work::kAnswering,
        [this](const CallInfo& call, const v1::PushXlaRequest& pushed) {
          return autotune::PushXla(served_.committer, pushed, call.identity.name);
        });
  }

  UnaryReply* LookupConfigs(Context* context, const Bytes* request, Bytes* response) override {
    grpc::Slice whole;
    const absl::string_view bytes = Flatten(*request, whole);
    if (v1::LookupConfigsRequest asked; bytes.size() <= kMostBriefBytes &&
                                        ParseRequest(bytes, asked).ok() &&
                                        asked.build_id().empty()) {
      return dispatcher_.Inline({context, request, response}, Role::kRead,
                                [&](const Identity&) -> absl::StatusOr<std::string> {
                                  ASSIGN_OR_RETURN(const auto replies, configs_.Lookup(asked));
                                  return replies.SerializeAsString();
                                });
    }
    return dispatcher_.Unary<v1::LookupConfigsRequest>(
        {context, request, response}, Role::kRead, Work::kAnswering,
        std::bind_front(&ConfigCalls::Lookup, &configs_));
  }

  UnaryReply* ListConfigs(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::ListConfigsRequest>(
        {context, request, response}, Role::kRead, Work::kAnswering,
        std::bind_front(&ConfigCalls::List, &configs_));
  }

  UnaryReply* PushConfigs(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::PushConfigsRequest>(
        {context, request, response}, Role::kPush, Work::kAnswering,
        [this](const CallInfo& call, const v1::PushConfigsRequest& pushed) {
          return configs_.Push(pushed, call.identity.name);
        });
  }

  UnaryReply* ClaimConfig(Context* context, const Bytes* request, Bytes* response) override {
    grpc::Slice whole;
    const bool claims =
        HasField(Flatten(*request, whole), v1::ClaimConfigRequest::kHolderFieldNumber);
    return dispatcher_.Unary<v1::ClaimConfigRequest>(
        {context, request, response}, claims ? Role::kPush : Role::kRead, Work::kAnswering,
        std::bind_front(&ConfigCalls::Claim, &configs_));
  }

  UnaryReply* ListOffers(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::ListOffersRequest>(
        {context, request, response}, Role::kRead, Work::kAnswering,
        std::bind_front(autotune::ListOffers, std::ref(served_.store), std::ref(served_.committer),
                        std::cref(served_.fleet)));
  }

  UnaryReply* LookupOffers(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::LookupOffersRequest>(
        {context, request, response}, Role::kRead, Work::kAnswering,
        std::bind_front(autotune::LookupOffers, std::ref(served_.store),
                        std::ref(served_.committer), std::cref(served_.fleet),
                        std::ref(served_.monitor)));
  }

  UnaryReply* ReserveGpus(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::ReserveGpusRequest>(
        {context, request, response}, Role::kTune, Work::kAnswering,
        std::bind_front(&Reservations::Reserve, &served_.fleet.reservations()));
  }

  UnaryReply* PutModel(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::Model>(
        {context, request, response}, Role::kTune, Work::kOperating,
        [this](const CallInfo& call, const v1::Model& model) {
          auto stored = autotune::PutModel(served_.committer, model);
          if (stored.ok()) {
            spdlog::info("{} stored {} as the model {}, in place of any earlier one",
                         call.identity.Who(), Counted(model.calls_size(), "call"),
                         Quoted(model.name()));
          }
          return stored;
        });
  }

 private:
  absl::StatusOr<std::string> LookUp(const Identity& identity, const EncodedLookup& lookup,
                                     const std::function<bool()>& gone) {
    if (identity.is_probe) {
      RETURN_IF_ERROR(served_.store.database().fault());
      return std::string();
    }
    const absl::Cleanup count = [&, start = SteadyNow()] {
      served_.monitor.CountLookup(SteadyNow() - start);
    };
    if (lookup.terms.queue()) RETURN_IF_ERROR(identity.Require(Role::kTune));
    return cache_.Lookup(lookup, gone);
  }

  const Served& served_;
  Dispatcher& dispatcher_;
  AnswerCache cache_{served_.answerer, served_.store, served_.monitor};
  ConfigCalls configs_{served_.answerer, served_.fleet, served_.store, served_.committer,
                       served_.monitor};
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAutotunerService(const Served& served, Dispatcher& dispatcher) {
  return std::make_unique<AutotunerService>(served, dispatcher);
}

}  // namespace autotune
