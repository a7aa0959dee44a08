#include "server/rpc/xla_calls.h"

#include <utility>

#include "autotune/base/status.h"
#include "autotune/frameworks/xla/lookup.h"
#include "autotune/frameworks/xla/reports.h"
#include "server/serving/foreign_results.h"
#include "server/serving/framework_host.h"

namespace autotune {
namespace {

// Gets the answers that an xla::Lookup asks for, without holding a thread while they are tuned.
class XlaStream : public ReplyStream<v1::LookupXlaResponse> {
 public:
  XlaStream(Answerer& answerer, const Fleet& fleet, Store& store, Committer& committer,
            v1::LookupXlaRequest request, const Caller& caller)
      : answerer_(answerer),
        request_(std::move(request)),
        caller_(caller),
        host_(answerer, fleet, store,
              {store, committer, request_.build_id(), xla::Lookup::ConstraintsOf(request_),
               request_.tune()}) {}

  absl::Status Start() {
    RETURN_IF_ERROR(lookup_.Start());
    return request_.tune() ? memory_.Resize(lookup_.MemoryBytes()) : absl::OkStatus();
  }

  absl::StatusOr<Pulled> Pull(v1::LookupXlaResponse& response) override {
    for (; lookup_.HasBatch(); lookup_.NextBatch()) {
      ASSIGN_OR_RETURN(const bool done, request_.tune() ? Await() : LookUp());
      if (!done) return Pulled::kWaiting;
    }
    ASSIGN_OR_RETURN(response, lookup_.Finish(caller_.gone));
    return Pulled::kEvent;
  }

 private:
  // These two return whether the batch has all its answers.
  absl::StatusOr<bool> Await() {
    if (tuning_ == nullptr) {
      const auto request = lookup_.BatchRequest<v1::TuneRequest>();
      ASSIGN_OR_RETURN(tuning_, answerer_.Tune(request.SerializeAsString(), caller_));
    }
    for (v1::TuneEvent event;; event.Clear()) {
      ASSIGN_OR_RETURN(const Pulled pulled, tuning_->Pull(event));
      if (pulled == Pulled::kEnded) tuning_.reset();
      if (pulled != Pulled::kEvent) return pulled == Pulled::kEnded;
      if (event.has_answer()) lookup_.SetAnswer(event.index(), event.answer());
    }
  }

  absl::StatusOr<bool> LookUp() {
    auto request = lookup_.BatchRequest<v1::LookupRequest>();
    request.set_heuristic(request_.heuristic());
    request.set_queue(request_.queue());
    ASSIGN_OR_RETURN(const v1::LookupResponse response,
                     answerer_.Lookup(request, nullptr, caller_.gone));
    for (int i = 0; i < response.answers_size(); ++i) lookup_.SetAnswer(i, response.answers(i));
    return true;
  }

  Answerer& answerer_;
  const v1::LookupXlaRequest request_;
  const Caller& caller_;
  DaemonHost host_;
  xla::Lookup lookup_{host_, request_};
  MemoryBudget::Share memory_{caller_.budget};
  std::unique_ptr<ReplyStream<v1::TuneEvent>> tuning_;
};

}  // namespace

NewStream<v1::LookupXlaResponse> LookupXla(Answerer& answerer, const Fleet& fleet, Store& store,
                                           Committer& committer, v1::LookupXlaRequest request,
                                           const Caller& caller) {
  RETURN_IF_ERROR(CheckLimits(request.keys_size(), request.build_id(), request.search()));
  RETURN_IF_ERROR(CheckTarget(request.target()));
  RETURN_IF_ERROR(store.Trustworthy());
  auto stream =
      std::make_unique<XlaStream>(answerer, fleet, store, committer, std::move(request), caller);
  RETURN_IF_ERROR(stream->Start());
  return stream;
}

absl::StatusOr<v1::PushXlaResponse> PushXla(Committer& committer, const v1::PushXlaRequest& request,
                                            const std::string& caller) {
  RETURN_IF_ERROR(CheckLimits(request.reports_size() + request.cache_entries_size(), "", {}));
  v1::Target stated;
  *stated.mutable_libraries() = request.libraries();
  RETURN_IF_ERROR(CheckTarget(stated));
  if (request.has_program()) {
    ForeignVerdicts program = {xla::ToForeign(request.program())};
    RETURN_IF_ERROR(PushForeignResults(committer, caller, program));
    RETURN_IF_ERROR(program.front().status());
  }
  ForeignVerdicts reports = xla::ReportsIn(request);
  RETURN_IF_ERROR(PushForeignResults(committer, caller, reports));
  v1::PushXlaResponse response;
  for (const absl::StatusOr<v1::ForeignResult>& report : reports) {
    absl::StatusOr<v1::Answer> answer = report.ok() ? xla::AnswerOf(*report) : report.status();
    *response.add_answers() = answer.ok() ? *std::move(answer) : WithError({}, answer.status());
  }
  return response;
}

}  // namespace autotune
