// Within one build, the first reply for a key and its constraints never changes.
#ifndef SERVER_SERVING_BUILD_REPLIES_H_
#define SERVER_SERVING_BUILD_REPLIES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/committer.h"

namespace autotune {

// Keeps that promise for one call. With an empty build id it does nothing. Errors are the store's.
class BuildReplies {
 public:
  // `tunes` says that the caller waits for measurements.
  BuildReplies(Store& store, Committer& committer, std::string build_id,
               v1::Constraints constraints, bool tunes)
      : store_(store),
        committer_(committer),
        build_id_(std::move(build_id)),
        constraints_(std::move(constraints)),
        tunes_(tunes) {}

  // If the build has had a reply for `key`, it puts that in `answer`, and returns true.
  absl::StatusOr<bool> Recall(const ResultKey& key, v1::Answer& answer) const;

  struct Fresh {
    ResultKey key;
    v1::Answer* answer;
  };
  // Makes each answer the build's first, or overwrites it with one that came before. A lasting
  // failure is frozen like any miss, since its caller goes on to compile with the default. One that
  // may pass, such as a full queue, is not.
  absl::Status Freeze(std::vector<Fresh> batch) const;

 private:
  Store& store_;
  Committer& committer_;
  const std::string build_id_;
  const v1::Constraints constraints_;
  const bool tunes_;
};

}  // namespace autotune

#endif  // SERVER_SERVING_BUILD_REPLIES_H_
