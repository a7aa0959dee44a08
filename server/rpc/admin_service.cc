#include <spdlog/spdlog.h>

#include <algorithm>

#include "autotune/base/text.h"
#include "autotune/v1/admin.grpc.pb.h"
#include "server/admin/diff.h"
#include "server/admin/inspect.h"
#include "server/admin/jobs.h"
#include "server/admin/models.h"
#include "server/admin/prune.h"
#include "server/admin/reports.h"
#include "server/admin/rules.h"
#include "server/admin/transfer.h"
#include "server/rpc/services.h"
#include "storage/sqlite/maintenance.h"

namespace autotune {
namespace {

using AdminBase = WithMethods<
    v1::Admin::Service, v1::Admin::WithRawCallbackMethod_Stats,
    v1::Admin::WithRawCallbackMethod_ListJobs, v1::Admin::WithRawCallbackMethod_ListAnswers,
    v1::Admin::WithRawCallbackMethod_Explain, v1::Admin::WithRawCallbackMethod_Diff,
    v1::Admin::WithRawCallbackMethod_ListRules, v1::Admin::WithRawCallbackMethod_Export,
    v1::Admin::WithRawCallbackMethod_Cancel, v1::Admin::WithRawCallbackMethod_Retune,
    v1::Admin::WithRawCallbackMethod_Import, v1::Admin::WithRawCallbackMethod_WithdrawReport,
    v1::Admin::WithRawCallbackMethod_Prune, v1::Admin::WithRawCallbackMethod_Backup,
    v1::Admin::WithRawCallbackMethod_Check, v1::Admin::WithRawCallbackMethod_SetRule,
    v1::Admin::WithRawCallbackMethod_SetRules, v1::Admin::WithRawCallbackMethod_Report,
    v1::Admin::WithRawCallbackMethod_ListReports>::Type;

void LogChange(const CallInfo& call, const std::string& change) {
  spdlog::info("{} {}", call.identity.Who(), Printable(change));
}

// Logs "user 0 pruned 5, asking for PruneRequest { ... }". A failed call may have done a part.
template <typename Request, typename Response>
absl::StatusOr<Response> Logged(const CallInfo& call, const Request& request, const char* verb,
                                int64_t (Response::*count)() const,
                                absl::StatusOr<Response> response) {
  if constexpr (requires { request.dry_run(); }) {
    if (request.dry_run()) return response;
  }
  LogChange(call,
            absl::StrCat(response.ok() ? absl::StrCat(verb, " ", ((*response).*count)()) : "failed",
                         ", asking for ", request.GetDescriptor()->name(), " { ",
                         Truncate(request.ShortDebugString(), 500), " }"));
  return response;
}

class AdminService : public AdminBase {
 public:
  AdminService(const Served& served, Dispatcher& dispatcher)
      : served_(served), dispatcher_(dispatcher) {}

  UnaryReply* Stats(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::StatsRequest>(
        {context, request, response}, Role::kRead, Work::kOperating,
        [this](const v1::StatsRequest&) { return served_.overview.Stats(); });
  }

  UnaryReply* ListJobs(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::ListJobsRequest>(
        {context, request, response}, Role::kRead, Work::kOperating,
        std::bind_front(&Overview::ListJobs, &served_.overview));
  }

  UnaryReply* ListAnswers(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::ListAnswersRequest>(
        {context, request, response}, Role::kRead, Work::kOperating,
        std::bind_front(autotune::ListAnswers, std::ref(served_.store)));
  }

  UnaryReply* ListReports(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::ListReportsRequest>(
        {context, request, response}, Role::kRead, Work::kOperating,
        std::bind_front(autotune::ListReports, std::ref(served_.store)));
  }

  UnaryReply* Explain(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::Selector>(
        {context, request, response}, Role::kRead, Work::kOperating,
        std::bind_front(autotune::Explain, std::ref(served_.store), std::cref(served_.fleet)));
  }

  UnaryReply* Diff(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::DiffRequest>(
        {context, request, response}, Role::kRead, Work::kOperating,
        std::bind_front(autotune::Diff, std::ref(served_.store)));
  }

  StreamReply* Report(Context* context, const Bytes* request) override {
    return dispatcher_.Stream<v1::ReportRequest>(
        {context, request}, Role::kRead, Work::kOperating,
        std::bind_front(autotune::Report, std::ref(served_.store)));
  }

  UnaryReply* ListRules(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::ListRulesRequest>(
        {context, request, response}, Role::kRead, Work::kOperating,
        std::bind_front(autotune::ListRules, std::ref(served_.store)));
  }

  StreamReply* Export(Context* context, const Bytes* request) override {
    return dispatcher_.Stream<v1::ExportRequest>(
        {context, request}, Role::kRead, Work::kOperating,
        std::bind_front(autotune::Export, std::ref(served_.store)));
  }

  UnaryReply* Cancel(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::CancelRequest>(
        {context, request, response}, Role::kAdmin, Work::kOperating,
        [this](const CallInfo& call, const v1::CancelRequest& asked) {
          return Logged(call, asked, "cancelled", &v1::CancelResponse::cancelled,
                        autotune::Cancel(served_.queue, served_.background, asked));
        });
  }

  UnaryReply* Retune(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::RetuneRequest>(
        {context, request, response}, Role::kAdmin, Work::kOperating,
        [this](const CallInfo& call, const v1::RetuneRequest& asked) {
          return Logged(call, asked, "queued", &v1::RetuneResponse::queued,
                        autotune::Retune(served_.store, served_.fleet, served_.background, asked));
        });
  }

  UnaryReply* Import(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<std::string>(
        {context, request, response}, Role::kAdmin, Work::kOperating,
        [this](const CallInfo& call, const std::string& asked) {
          auto done = autotune::Import(served_.store, served_.committer, asked);
          const auto added =
              !done.ok() ? 0
                         : std::ranges::count(done->outcomes(), v1::ImportResponse::Outcome::ADDED,
                                              &v1::ImportResponse::Outcome::kind);
          const bool replaces = HasField(asked, v1::ImportRequest::kReplaceFieldNumber);
          const bool keeps_faster = HasField(asked, v1::ImportRequest::kKeepFasterFieldNumber);
          LogChange(call, absl::StrCat(done.ok() ? "imported " + Counted(added, "record")
                                                 : "failed to import",
                                       replaces       ? ", replacing those in conflict"
                                       : keeps_faster ? ", replacing slower ones"
                                                      : ""));
          return done;
        });
  }

  UnaryReply* WithdrawReport(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::WithdrawReportRequest>(
        {context, request, response}, Role::kAdmin, Work::kOperating,
        [this](const CallInfo& call, const v1::WithdrawReportRequest& asked) {
          return Logged(call, asked, "withdrew", &v1::PruneResponse::pruned,
                        autotune::WithdrawReport(served_.store, served_.committer, asked));
        });
  }

  UnaryReply* Prune(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::PruneRequest>(
        {context, request, response}, Role::kAdmin, Work::kOperating,
        [this](const CallInfo& call, const v1::PruneRequest& asked) {
          return Logged(call, asked, "pruned", &v1::PruneResponse::pruned,
                        autotune::Prune(served_.store, served_.committer, asked));
        });
  }

  StreamReply* Backup(Context* context, const Bytes* request) override {
    return dispatcher_.Stream<v1::BackupRequest>(
        {context, request}, Role::kAdmin, Work::kOperating,
        [this](const CallInfo& call, const v1::BackupRequest&) {
          LogChange(call, "takes a backup");
          return autotune::Backup(served_.store);
        });
  }

  UnaryReply* Check(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::CheckRequest>(
        {context, request, response}, Role::kAdmin, Work::kOperating,
        [this](const v1::CheckRequest&) { return CheckStore(served_.store.database()); });
  }

  UnaryReply* SetRule(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::SetRuleRequest>(
        {context, request, response}, Role::kAdmin, Work::kOperating,
        [this](const CallInfo& call, v1::SetRuleRequest rule) {
          if (!call.identity.name.empty()) rule.set_who(call.identity.name);
          return autotune::SetRule(served_.store, served_.committer, served_.fleet, rule);
        });
  }

  UnaryReply* SetRules(Context* context, const Bytes* request, Bytes* response) override {
    return dispatcher_.Unary<v1::SetRulesRequest>(
        {context, request, response}, Role::kAdmin, Work::kOperating,
        [this](const CallInfo& call, v1::SetRulesRequest asked) {
          for (v1::SetRuleRequest& rule : *asked.mutable_rules()) {
            if (!call.identity.name.empty()) rule.set_who(call.identity.name);
          }
          return autotune::SetRules(served_.store, served_.committer, served_.fleet, asked);
        });
  }

 private:
  const Served& served_;
  Dispatcher& dispatcher_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAdminService(const Served& served, Dispatcher& dispatcher) {
  return std::make_unique<AdminService>(served, dispatcher);
}

}  // namespace autotune
