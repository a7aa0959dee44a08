#include "autotune/worker/serve.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>
#include <vector>

#include "autotune/base/clock.h"
#include "autotune/base/parallel.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/worker/channel.h"
#include "autotune/worker/session.h"

namespace autotune {
namespace {

// A request that runs a candidate fails as that candidate.
v1::Failure FailureOf(const absl::Status& status) {
  v1::Failure failure;
  failure.set_kind(v1::Failure::REFUSED);
  if (absl::IsResourceExhausted(status)) failure.set_kind(v1::Failure::OUT_OF_MEMORY);
  if (absl::IsDataLoss(status)) failure.set_kind(v1::Failure::DEVICE_FAULT);
  if (absl::IsDeadlineExceeded(status)) failure.set_kind(v1::Failure::HUNG);
  failure.set_reason(Truncate(Printable(status.message()), 300));
  return failure;
}

// Sends the last reply to a request. It ends the process if that can no longer be trusted, as after
// a stray write.
void Conclude(const Channel& channel, const absl::Status& status, wire::Reply& reply) {
  if (!status.ok()) SetError(reply, {status.code(), Printable(status.message())});
  const v1::Failure::Kind kind = reply.failure().kind();
  reply.set_exiting(reply.exiting() || absl::IsDataLoss(status) ||
                    kind == v1::Failure::DEVICE_FAULT || kind == v1::Failure::HUNG ||
                    kind == v1::Failure::OUT_OF_BOUNDS);
  reply.set_last(true);
  if (!channel.Send(reply).ok() || reply.exiting()) _exit(0);
}

class Worker {
 public:
  Worker(Backend& backend, const Channel& channel) : backend_(backend), channel_(channel) {}

  // A listing runs on a thread of its own, so that the next request can stop it.
  void Take(const wire::Request& request) {
    listing_ = {};
    if (request.has_stop()) return;
    if (request.has_list()) {
      listing_ = std::jthread([this, list = request.list()](const std::stop_token& stop) {
        wire::Reply reply;
        Conclude(channel_, List(list, stop, reply), reply);
      });
      return;
    }
    wire::Reply reply;
    Conclude(channel_, Handle(request, reply), reply);
  }

 private:
  absl::Status Handle(const wire::Request& request, wire::Reply& reply) {
    if (request.has_describe()) {
      ASSIGN_OR_RETURN(*reply.mutable_device(), backend_.Describe());
      if (const std::vector<std::string> uuids = backend_.Uuids(); !uuids.empty())
        reply.set_uuid(uuids[0]);
      return absl::OkStatus();
    }
    if (request.has_list_gpus()) {
      for (const std::string& uuid : backend_.Uuids()) reply.add_gpu_uuids(uuid);
      return absl::OkStatus();
    }
    if (request.has_inspect()) {
      ASSIGN_OR_RETURN(const Backend::Hardware hardware, backend_.Acquire());
      ASSIGN_OR_RETURN(*reply.mutable_vitals(), hardware.timer->Inspect());
      return absl::OkStatus();
    }
    if (request.has_facts()) {
      ASSIGN_OR_RETURN(const Problem problem, Problem::Create(request.facts().problem()));
      ASSIGN_OR_RETURN(const std::unique_ptr<Planner> planner,
                       backend_.Open(problem, request.facts().library()));
      ASSIGN_OR_RETURN(*reply.mutable_facts(), planner->Facts());
      return absl::OkStatus();
    }
    if (request.has_load()) return Load(request.load());
    if (session_ == nullptr) return absl::InternalError("no problem is loaded");
    if (request.has_prepare()) return Prepare(request.prepare(), reply);
    const absl::Status ran = Run(request, reply);
    if (ran.ok()) return ran;
    // Waiting for a device that hangs would never end.
    absl::Status fault = absl::IsDeadlineExceeded(ran) ? ran : session_->CheckDevice();
    fault.Update(ran);
    *reply.mutable_failure() = FailureOf(fault);
    return absl::OkStatus();
  }

  absl::Status List(const wire::Request::List& request, const std::stop_token& stop,
                    wire::Reply& reply) {
    ASSIGN_OR_RETURN(const Problem problem, Problem::Create(request.problem()));
    ASSIGN_OR_RETURN(const std::unique_ptr<Planner> planner,
                     backend_.Open(problem, request.library()));
    // On a larger host, cores are left for the worker that measures, and for the daemon.
    const int cores = AvailableCores();
    const ListOptions options{request.effort(),
                              SteadyNow() + absl::Seconds(request.budget_s()),
                              cores > 3 ? std::min(cores - 2, 16) : cores,
                              {request.hints().begin(), request.hints().end()},
                              stop};
    const int64_t strictest_alignment_bytes =
        request.effort() == v1::EFFORT_FULL ? planner->StrictestAlignmentBytes() : 0;
    reply.set_strictest_alignment_bytes(strictest_alignment_bytes);
    ASSIGN_OR_RETURN(const bool complete,
                     planner->List(options, [&](std::vector<v1::Candidate> candidates) {
                       wire::Reply batch;
                       batch.set_strictest_alignment_bytes(strictest_alignment_bytes);
                       for (v1::Candidate& candidate : candidates)
                         batch.mutable_candidates()->Add(std::move(candidate));
                       channel_.Send(batch).IgnoreError();
                     }));
    reply.set_cut_short(!complete);
    return absl::OkStatus();
  }

  absl::Status Load(const wire::Request::Load& request) {
    session_.reset();
    if (!request.has_problem()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Problem problem, Problem::Create(request.problem()));
    ASSIGN_OR_RETURN(session_,
                     Session::Open(backend_, problem, request.library(), request.cache_state()));
    return absl::OkStatus();
  }

  absl::Status Prepare(const wire::Request::Prepare& request, wire::Reply& reply) {
    const absl::Time deadline = SteadyNow() + absl::Seconds(request.within_s());
    for (const v1::AlgorithmProto& algorithm : request.algorithms()) {
      session_->builder().Add(algorithm, deadline);
    }
    for (std::string& key : session_->builder().TakeEnded()) reply.add_prepared(std::move(key));
    return absl::OkStatus();
  }

  absl::Status Run(const wire::Request& request, wire::Reply& reply) {
    if (request.has_build()) return session_->Build(request.build());
    if (request.has_measure()) {
      ASSIGN_OR_RETURN(const auto timings, session_->Measure(request.measure()));
      for (const absl::StatusOr<Timing>& timing : timings) {
        wire::Reply::Timing& sent = *reply.add_timings();
        if (!timing.ok()) {
          *sent.mutable_failure() = FailureOf(timing.status());
          continue;
        }
        sent.mutable_samples_us()->Assign(timing->samples_us.begin(), timing->samples_us.end());
        sent.set_noisy(timing->noisy);
        sent.set_includes_launch(timing->includes_launch);
      }
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const verify::Verifier::Verdict verdict, session_->Check(request.check()));
    if (verdict) *reply.mutable_failure() = *verdict;
    return absl::OkStatus();
  }

  Backend& backend_;
  const Channel& channel_;
  std::unique_ptr<Session> session_;
  std::jthread listing_;
};

}  // namespace

// Serve always leaves by _exit, since destructors would wait for a device that may be hung.
void Serve(const std::function<absl::StatusOr<std::unique_ptr<Backend>>()>& make_backend) {
  if (fcntl(kWorkerFd, F_GETFD) < 0) {
    std::fputs("This is a worker. autotuned starts it; run autotuned instead.\n", stderr);
    _exit(2);
  }
  Channel channel(kWorkerFd);
  // PR_SET_PDEATHSIG would not do: it fires when the thread that started the worker ends.
  std::thread([&channel] {
    channel.WaitForHangUp();
    _exit(0);
  }).detach();

  const absl::StatusOr<std::unique_ptr<Backend>> backend = make_backend();
  const auto worker = backend.ok() ? std::make_unique<Worker>(**backend, channel) : nullptr;
  for (wire::Request request; channel.Receive(request, absl::InfiniteFuture()).ok();) {
    if (worker != nullptr) {
      worker->Take(request);
      continue;
    }
    wire::Reply reply;
    reply.set_exiting(true);
    Conclude(channel, backend.status(), reply);
  }
  _exit(0);
}

}  // namespace autotune
