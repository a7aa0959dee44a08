#include "server/serving/answer_cache.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "autotune/base/status.h"

namespace autotune {

absl::StatusOr<std::string> AnswerCache::Lookup(const EncodedLookup& request,
                                                const std::function<bool()>& gone) {
  if (request.terms.families().empty()) return LookupProblems(request, gone);
  ASSIGN_OR_RETURN(const std::vector<v1::Problem> members,
                   MembersOf(request.terms.families(), request.problems.size()));
  std::vector<std::string> encoded(members.size());
  std::ranges::transform(members, encoded.begin(), &v1::Problem::SerializeAsString);
  EncodedLookup whole = request;
  whole.terms.clear_families();
  whole.problems.insert(whole.problems.end(), encoded.begin(), encoded.end());
  return LookupProblems(whole, gone);
}

absl::StatusOr<std::string> AnswerCache::LookupProblems(const EncodedLookup& request,
                                                        const std::function<bool()>& gone) {
  constexpr size_t kUsualAnswerBytes = 512;
  const auto count = static_cast<int>(request.problems.size());
  v1::LookupRequest terms = request.terms;
  RETURN_IF_ERROR(CheckLimits(count, terms.build_id(), terms.search()));
  const uint64_t epoch = store_.epoch();
  std::string key = absl::StrCat(terms.ByteSizeLong(), ":", terms.SerializeAsString());
  const size_t terms_size = key.size();
  const auto key_of = [&](int index) -> const std::string& {
    absl::StrAppend(&key.erase(terms_size), request.problems[index]);
    return key;
  };

  // The known answers, and where each of the others belongs among them.
  std::string known;
  known.reserve(count * kUsualAnswerBytes);
  std::vector<std::pair<int, size_t>> unknown;
  std::vector<int64_t> used;
  const bool keeps = terms_size < PackedCache::kMaxEntryBytes;
  {
    const MutexLock lock(mutex_);
    for (int i = 0; i < count; ++i) {
      const std::optional<absl::string_view> entry =
          keeps ? entries_.Find(key_of(i)) : std::nullopt;
      Source source{};
      if (entry) std::memcpy(&source, entry->data(), sizeof(source));
      if (!entry || source.epoch != epoch || !store_.IsCurrent(source.stamp)) {
        unknown.emplace_back(i, known.size());
        continue;
      }
      AppendAnswer(entry->substr(sizeof(source)), known);
      if (source.answer != 0) used.push_back(source.answer);
    }
  }
  store_.uses().Count(used);
  monitor_.CountAnswers(std::ssize(used), count - std::ssize(unknown) - std::ssize(used));
  if (unknown.empty() && count > 0) return known;

  std::string response;
  size_t copied = 0;
  // Parsed problems take a hundred times their size, so they are answered in batches.
  size_t done = 0;
  do {
    terms.clear_problems();
    for (size_t next = done, bytes = 0;
         next < unknown.size() && !EncodedItems::IsFullBatch(terms.problems_size(), bytes);
         ++next) {
      const absl::string_view problem = request.problems[unknown[next].first];
      bytes += problem.size();
      if (const absl::Status parsed = ParseRequest(problem, *terms.add_problems()); !parsed.ok())
        return At(absl::StrCat("problem ", unknown[next].first, " is no Problem"), parsed);
    }
    std::vector<Answerer::Origin> origins;
    ASSIGN_OR_RETURN(const v1::LookupResponse fresh, answerer_.Lookup(terms, &origins, gone));
    for (int i = 0; i < fresh.answers_size(); ++i) {
      const auto [index, place] = unknown[done++];
      const std::string encoded = fresh.answers(i).SerializeAsString();
      AppendAnswer(encoded, response.append(known, copied, place - copied));
      copied = place;
      if (!origins[i].stamp || !keeps) continue;
      const Source source{epoch, *origins[i].stamp, origins[i].answer};
      const absl::string_view head(reinterpret_cast<const char*>(&source), sizeof(source));
      const MutexLock lock(mutex_);
      entries_.Put(key_of(index), absl::StrCat(head, encoded));
    }
  } while (done < unknown.size());
  return std::move(response.append(known, copied));
}

}  // namespace autotune
