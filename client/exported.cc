#include "client/exported.h"

#include <set>

#include "autotune/base/status.h"
#include "autotune/records/records.h"
#include "client/formats/records.h"

namespace autotune {

absl::StatusOr<Exported> Exported::Read(const std::string& path) {
  Exported self;
  std::set<ResultKey> scopes;
  const auto add = [&](v1::Record record) -> absl::Status {
    // Only a daemon serves another tuner's results.
    if (record.has_report()) return absl::OkStatus();
    RETURN_IF_ERROR(Validate(record));
    if (record.has_rule()) self.rules_.Apply(record.rule());
    if (!record.has_result()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const ScopedProblem scoped, ScopedProblemOf(record.result()));
    const ResultKey& key = scoped.scope.key;
    if (scopes.insert({"", key.model, key.library, key.version}).second)
      self.devices_.push_back({scoped.scope.device});
    record.mutable_result()->clear_failures();
    const auto [entry, is_new] = self.results_.try_emplace(key, record.result());
    return is_new || entry->second.id() == record.result().id()
               ? absl::OkStatus()
               : Invalid("an earlier line has another result for it");
  };
  RETURN_IF_ERROR(
      ReadRecords(path, [&](const std::string& where, const absl::StatusOr<std::string>& encoded) {
        if (!encoded.ok()) return At(where, encoded.status());
        v1::Record record;
        const absl::Status status = record.ParseFromString(*encoded) ? add(std::move(record))
                                                                     : Invalid("this is no record");
        return status.ok() ? status : At(where, status);
      }));
  return self;
}

absl::StatusOr<v1::LookupResponse> Exported::Lookup(const v1::LookupRequest& request) const {
  ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(request.target(), devices_));
  const auto answer = [&](const v1::Problem& description) -> absl::StatusOr<v1::Answer> {
    ASSIGN_OR_RETURN(Problem problem, Problem::Create(description));
    ASSIGN_OR_RETURN(Scope scope, catalog.ScopeOf(problem));
    const ScopedProblem scoped{std::move(problem), std::move(scope)};
    const auto found = results_.find(scoped.scope.key);
    return found == results_.end() ? Miss(scoped)
                                   : AnswerFrom(scoped, found->second, request.constraints(),
                                                rules_, v1::SOURCE_STORED);
  };
  v1::LookupResponse response;
  for (const v1::Problem& description : request.problems()) {
    absl::StatusOr<v1::Answer> one = answer(description);
    (*response.add_answers() = one.ok() ? *std::move(one) : WithError({}, one.status()))
        .set_name(description.name());
  }
  return response;
}

}  // namespace autotune
