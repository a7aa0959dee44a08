// Committer writes records, and decides which one stands (is current) for each subject. The cluster
// decides if it can be reached, and else the store alone. Either way the store has the outcome when
// a call returns. Errors are the store's. Thread-safe.
//
//   v1::Record record;
//   *record.mutable_result() = result;
//   ASSIGN_OR_RETURN(record, committer.Commit(record));  // Another daemon's may have come first.
#ifndef STORAGE_COMMITTER_H_
#define STORAGE_COMMITTER_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/postgres/cluster_link.h"
#include "storage/sqlite/replies.h"
#include "storage/sqlite/store.h"

namespace autotune {

class Committer {
 public:
  Committer(Store& store, ClusterLink& link) : store_(store), link_(link) {}

  // Replaces each record by the one that stands for its subject.
  absl::Status Commit(std::vector<v1::Record>& records);
  absl::StatusOr<v1::Record> Commit(v1::Record record);

  // Returns the key's current result, even if the store's copy of the cluster was behind.
  absl::StatusOr<std::optional<v1::TuningResult>> Standing(const ResultKey& key);

  // Records each answer as its build's first, or overwrites it with the earlier first reply.
  // Answers that the cluster cannot vouch for are marked provisional.
  absl::Status Freeze(std::vector<BuildReply>& replies);

  // Commits, but returns FAILED_PRECONDITION while a cluster is out of reach. An answer's pruning
  // goes by revisions, so one that arrived late could remove what has been tuned since.
  absl::Status CommitEverywhere(std::vector<v1::Record>& records);

  ClusterLink& link() const { return link_; }

 private:
  absl::Status Commit(std::vector<v1::Record>& records,
                      const std::function<absl::Status()>& without_cluster);

  Store& store_;
  ClusterLink& link_;
};

}  // namespace autotune

#endif  // STORAGE_COMMITTER_H_
