#include "client/run/xla_relay.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "autotune/base/status.h"

namespace autotune::run {

absl::Status XlaRelay::Lookup(v1::LookupXlaRequest request, pid_t from,
                              v1::LookupXlaResponse& response) {
  request.mutable_target()->set_cache_state(options_.cache_state);
  *request.mutable_constraints() = options_.constraints;
  if (request.queue() && options_.writes) {
    const MutexLock lock(mutex_);
    to_queue_.push_back(request);
  }
  request.set_queue(false);
  request.set_build_id(options_.build_id);
  ASSIGN_OR_RETURN(response, daemon_.Call<v1::LookupXlaResponse>("LookupXla", request));
  const auto lacks_our_answer = [](const auto& entry) {
    return !entry.answer().has_algorithm() && !entry.answer().key().empty();
  };
  if (std::ranges::any_of(response.entries(), lacks_our_answer)) workers_.Note(from, "", {});
  return absl::OkStatus();
}

absl::Status XlaRelay::Push(const v1::PushXlaRequest& request, v1::PushXlaResponse& response) {
  if (!options_.writes) return absl::OkStatus();
  ASSIGN_OR_RETURN(response, daemon_.Call<v1::PushXlaResponse>("PushXla", request));
  return absl::OkStatus();
}

void XlaRelay::Count(const wire::XlaCompilation& compilation) {
  const MutexLock lock(mutex_);
  ++compilations_;
  ours_ += compilation.ours();
  shared_ += compilation.shared();
  left_ += compilation.left();
}

absl::StatusOr<int> XlaRelay::QueueMisses() {
  const MutexLock lock(mutex_);
  std::set<std::string> queued;
  if (!to_queue_.empty()) workers_.Start();
  for (v1::LookupXlaRequest& request : to_queue_) {
    *request.mutable_search() = options_.search;
    ASSIGN_OR_RETURN(const auto reply, daemon_.Call<v1::LookupXlaResponse>("LookupXla", request));
    for (const auto& entry : reply.entries()) {
      if (entry.answer().queued()) queued.insert(entry.answer().key());
    }
  }
  return static_cast<int>(queued.size());
}

std::string XlaRelay::Summary() const {
  const MutexLock lock(mutex_);
  const double percent = (ours_ + shared_ + left_) / 100;
  if (percent <= 0) return "";
  return absl::StrFormat(
      "%d compilation%s by XLA: %.0f%% of the FLOPs answered, %.0f%% shared, %.0f%% left to XLA",
      compilations_, compilations_ == 1 ? "" : "s", ours_ / percent, shared_ / percent,
      left_ / percent);
}

}  // namespace autotune::run
