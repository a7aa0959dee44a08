// Gives a framework's adapter the daemon's devices, store and build ids, for one call.
#ifndef SERVER_SERVING_FRAMEWORK_HOST_H_
#define SERVER_SERVING_FRAMEWORK_HOST_H_

#include <utility>

#include "autotune/base/status.h"
#include "autotune/frameworks/host.h"
#include "server/serving/answerer.h"
#include "server/serving/build_replies.h"

namespace autotune {

// The methods are documented in FrameworkHost. The references must outlive it.
class DaemonHost : public FrameworkHost {
 public:
  DaemonHost(Answerer& answerer, const Fleet& fleet, Store& store, BuildReplies replies)
      : answerer_(answerer), fleet_(fleet), store_(store), replies_(std::move(replies)) {}

  std::vector<CatalogEntry> Devices() const override { return fleet_.Entries(); }
  std::shared_ptr<const RuleSet> Rules() const override { return store_.Rules(); }
  std::vector<v1::Candidate> Suggestions(const ScopedProblem& scoped) override {
    return answerer_.Suggestions(scoped).value_or(std::vector<v1::Candidate>());
  }
  absl::StatusOr<std::vector<v1::ForeignResult>> ForeignResults(const std::string& prefix,
                                                                size_t limit) override {
    return store_.ForeignResults(prefix, limit);
  }
  absl::Status Freeze(const std::vector<Reply>& replies) override {
    std::vector<BuildReplies::Fresh> fresh;
    for (const Reply& reply : replies) {
      ASSIGN_OR_RETURN(const bool frozen, replies_.Recall(reply.key, *reply.answer));
      if (!frozen) fresh.push_back({reply.key, reply.answer});
    }
    return fresh.empty() ? absl::OkStatus() : replies_.Freeze(std::move(fresh));
  }
  absl::Status Recall(const Reply& reply) override {
    return replies_.Recall(reply.key, *reply.answer).status();
  }

 private:
  Answerer& answerer_;
  const Fleet& fleet_;
  Store& store_;
  const BuildReplies replies_;
};

}  // namespace autotune

#endif  // SERVER_SERVING_FRAMEWORK_HOST_H_
