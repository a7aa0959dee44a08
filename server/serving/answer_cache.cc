#include "server/serving/answer_cache.h"

#include <vector>

#include "autotune/base/status.h"

namespace autotune {

absl::StatusOr<wire::RawLookupResponse> AnswerCache::Lookup(const wire::RawLookupRequest& request,
                                                            v1::LookupRequest terms) {
  // Longer keys would only push useful entries out.
  constexpr size_t kMaxKeyBytes = 4096;
  RETURN_IF_ERROR(CheckLimits(request.problems_size(), terms.build_id(), terms.search()));
  const uint64_t epoch = store_.epoch();
  std::string key = absl::StrCat(terms.ByteSizeLong(), ":", terms.SerializeAsString());
  const size_t terms_size = key.size();
  const auto key_of = [&](int index) -> const std::string& {
    return key.erase(terms_size).append(request.problems(index));
  };

  wire::RawLookupResponse response;
  response.mutable_answers()->Reserve(request.problems_size());
  std::vector<int> unknown;
  std::vector<int64_t> used;
  {
    const MutexLock lock(mutex_);
    for (int i = 0; i < request.problems_size(); ++i) {
      const Entry* entry = terms_size <= kMaxKeyBytes ? entries_.Find(key_of(i)) : nullptr;
      if (entry == nullptr || entry->epoch != epoch || !store_.IsCurrent(entry->stamp)) {
        response.add_answers();
        unknown.push_back(i);
        continue;
      }
      response.add_answers(entry->encoded);
      if (entry->answer != 0) used.push_back(entry->answer);
    }
  }
  store_.CountUses(used);
  monitor_.CountAnswers(std::ssize(used),
                        request.problems_size() - std::ssize(unknown) - std::ssize(used));
  if (unknown.empty() && !request.problems().empty()) return response;

  for (const int index : unknown) {
    if (!terms.add_problems()->ParseFromString(request.problems(index)))
      return Invalid("problem ", index, " is no Problem");
  }
  std::vector<Answerer::Origin> origins;
  ASSIGN_OR_RETURN(const v1::LookupResponse fresh, answerer_.Lookup(terms, &origins));
  for (int i = 0; i < fresh.answers_size(); ++i) {
    const std::string& encoded = *response.mutable_answers(unknown[i]) =
        fresh.answers(i).SerializeAsString();
    if (!origins[i].stamp || terms_size + request.problems(unknown[i]).size() > kMaxKeyBytes)
      continue;
    const MutexLock lock(mutex_);
    entries_.Put(key_of(unknown[i]), {encoded, epoch, *origins[i].stamp, origins[i].answer},
                 encoded.size());
  }
  return response;
}

}  // namespace autotune
