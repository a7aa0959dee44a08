#ifndef CLIENT_EXPORTED_H_
#define CLIENT_EXPORTED_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/answer/answers.h"

namespace autotune {

// Holds an export file in memory, and answers lookups as the daemon that wrote it would have.
class Exported {
 public:
  // Any bad line fails the file, since that line could be a denial.
  static absl::StatusOr<Exported> Read(const std::string& path);

  absl::StatusOr<v1::LookupResponse> Lookup(const v1::LookupRequest& request) const;

 private:
  std::map<ResultKey, v1::TuningResult> results_;
  std::vector<CatalogEntry> devices_;
  RuleSet rules_;
};

}  // namespace autotune

#endif  // CLIENT_EXPORTED_H_
