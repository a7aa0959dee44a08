#include "server/serving/claims.h"

#include "autotune/base/clock.h"

namespace autotune {

std::string Claims::Claim(const std::string& subject, const std::string& holder) {
  constexpr size_t kMostClaims = 10'000;
  const absl::Time now = SteadyNow();
  const MutexLock lock(mutex_);
  const auto found = by_subject_.find(subject);
  if (found != by_subject_.end() && found->second.until >= now && found->second.holder != holder)
    return found->second.holder;
  if (holder.empty()) return "";
  if (found == by_subject_.end() && by_subject_.size() >= kMostClaims) {
    std::erase_if(by_subject_, [&](const auto& each) { return each.second.until < now; });
    if (by_subject_.size() >= kMostClaims) return "";
  }
  by_subject_[subject] = {holder, now + lease_};
  return holder;
}

void Claims::Release(const std::string& subject, const std::string& holder) {
  const MutexLock lock(mutex_);
  const auto found = by_subject_.find(subject);
  if (found != by_subject_.end() && (holder.empty() || found->second.holder == holder))
    by_subject_.erase(found);
}

}  // namespace autotune
