#include "server/admin/jobs.h"

#include <set>
#include <tuple>

#include "autotune/base/status.h"
#include "server/calls.h"
#include "storage/sqlite/queries.h"

namespace autotune {
namespace {

constexpr size_t kJobsPerWrite = 1000;

class Retuner {
 public:
  Retuner(Store& store, const Fleet& fleet, BackgroundJobs& background,
          const v1::RetuneRequest& request)
      : store_(store),
        fleet_(fleet),
        background_(background),
        request_(request),
        entries_(fleet.Entries()) {}

  absl::Status Add(const v1::TuningResult& result) {
    response_.set_matched(response_.matched() + 1);
    ASSIGN_OR_RETURN(ScopedProblem scoped, ScopedProblemOf(result));
    ResultKey& key = scoped.scope.key;
    key.version = request_.to_version().empty() ? VersionFor(key) : request_.to_version();
    scoped.scope.device.mutable_libraries(0)->set_version(key.version);
    NoteMove(result.library(), key.version);
    v1::Job job = JobOf(scoped, request_.search());
    if (key.version == result.library().version()) {
      job.set_replaces(result.id());
    } else {
      ASSIGN_OR_RETURN(const std::optional<tables::Current> there, store_.Current(key));
      if (there && !NeedsMeasuring(job, there->result)) {
        response_.set_already_tuned(response_.already_tuned() + 1);
        return absl::OkStatus();
      }
    }
    if (const absl::Status able = fleet_.CanQueue(key); !able.ok() || request_.dry_run()) {
      Count(able);
      return absl::OkStatus();
    }
    jobs_.push_back(std::move(job));
    return jobs_.size() < kJobsPerWrite ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    ASSIGN_OR_RETURN(const std::vector<absl::Status> verdicts,
                     background_.Add(std::exchange(jobs_, {})));
    for (const absl::Status& verdict : verdicts) Count(verdict);
    return absl::OkStatus();
  }

  const v1::RetuneResponse& response() const { return response_; }

 private:
  std::string VersionFor(const ResultKey& key) const {
    std::set<std::string> running;
    for (const CatalogEntry& entry : entries_) {
      const v1::Library* library = FindLibrary(entry.device, key.library);
      if (entry.role >= v1::DeviceStatus::CLUSTER && library != nullptr &&
          ModelOf(entry.device) == key.model) {
        running.insert(library->version());
      }
    }
    return running.size() == 1 ? *running.begin() : key.version;
  }

  void NoteMove(const v1::Library& from, const std::string& to) {
    if (!moves_.emplace(from.name(), from.version(), to).second) return;
    v1::RetuneResponse::Move& move = *response_.add_moves();
    move.set_library(from.name());
    move.set_from(from.version());
    move.set_to(to);
  }

  void Count(const absl::Status& verdict) {
    if (verdict.ok()) return response_.set_queued(response_.queued() + 1);
    if (response_.left_out() == 0) response_.set_reason(std::string(verdict.message()));
    response_.set_left_out(response_.left_out() + 1);
  }

  Store& store_;
  const Fleet& fleet_;
  BackgroundJobs& background_;
  const v1::RetuneRequest& request_;
  const std::vector<CatalogEntry> entries_;
  std::vector<v1::Job> jobs_;
  std::set<std::tuple<std::string, std::string, std::string>> moves_;
  v1::RetuneResponse response_;
};

}  // namespace

absl::StatusOr<v1::RetuneResponse> Retune(Store& store, const Fleet& fleet,
                                          BackgroundJobs& background,
                                          const v1::RetuneRequest& request) {
  RETURN_IF_ERROR(CheckLimits(0, "", request.search()));
  RETURN_IF_ERROR(store.uses().Save());
  v1::ListAnswersRequest all;
  *all.mutable_filter() = request.filter();
  all.set_order(v1::ListAnswersRequest::BY_USES);
  Retuner retuner(store, fleet, background, request);
  RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) {
    return snapshot.ForEach(all, [&](const Listed& listed) { return retuner.Add(listed.result); });
  }));
  RETURN_IF_ERROR(retuner.Flush());
  return retuner.response();
}

absl::StatusOr<v1::CancelResponse> Cancel(JobQueue& queue, BackgroundJobs& background,
                                          const v1::CancelRequest& request) {
  RETURN_IF_ERROR(CheckLimits(request.ids_size(), "", {}));
  const absl::StatusOr<int64_t> cancelled = queue.Cancel(request);
  RETURN_IF_ERROR(background.Sweep());
  RETURN_IF_ERROR(cancelled.status());
  v1::CancelResponse response;
  response.set_cancelled(*cancelled);
  return response;
}

}  // namespace autotune
