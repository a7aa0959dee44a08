// What the daemon offers a framework's adapter while it answers one call.
//
// An adapter sees the daemon only through this interface, so it needs neither gRPC nor SQL. The
// server implements it in server/serving/framework_host.h.
#ifndef AUTOTUNE_FRAMEWORKS_HOST_H_
#define AUTOTUNE_FRAMEWORKS_HOST_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/answer/answers.h"
#include "autotune/v1/foreign.pb.h"

namespace autotune {

// An error from any method is the store's, and ends the call. Not thread-safe.
class FrameworkHost {
 public:
  struct Reply {
    ResultKey key;
    v1::Answer* answer;
  };

  virtual ~FrameworkHost() = default;

  // Returns every device that the daemon knows.
  virtual std::vector<CatalogEntry> Devices() const = 0;
  // Returns the operators' pins and denials.
  virtual std::shared_ptr<const RuleSet> Rules() const = 0;
  // Returns the library's own suggestions for a problem, or none if no worker can list them.
  virtual std::vector<v1::Candidate> Suggestions(const ScopedProblem& scoped) = 0;
  // Returns up to `limit` results under a prefix from ForeignPrefix. None of them is withdrawn.
  virtual absl::StatusOr<std::vector<v1::ForeignResult>> ForeignResults(const std::string& prefix,
                                                                        size_t limit) = 0;
  // Replaces each answer by the first that the call's build id got for its key, or else stores it
  // as that. It does nothing for a call without a build id.
  virtual absl::Status Freeze(const std::vector<Reply>& replies) = 0;
  // Does the same, but stores nothing if the build has had no reply yet.
  virtual absl::Status Recall(const Reply& reply) = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_FRAMEWORKS_HOST_H_
