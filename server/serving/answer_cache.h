// AnswerCache serves Lookup from the bytes of a problem to the bytes of its answer. A hit parses
// nothing, reads no table, and is never staler than the last acknowledged write. Thread-safe.
#ifndef SERVER_SERVING_ANSWER_CACHE_H_
#define SERVER_SERVING_ANSWER_CACHE_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/base/mutex.h"
#include "server/serving/answerer.h"
#include "server/serving/packed_cache.h"
#include "server/wire.h"

namespace autotune {

class AnswerCache {
 public:
  AnswerCache(Answerer& answerer, Store& store, Monitor& monitor)
      : answerer_(answerer), store_(store), monitor_(monitor) {}

  // Returns an encoded LookupResponse. It stops early once the caller has `gone`.
  absl::StatusOr<std::string> Lookup(const EncodedLookup& request,
                                     const std::function<bool()>& gone = nullptr);

 private:
  // Answers a request that has no families.
  absl::StatusOr<std::string> LookupProblems(const EncodedLookup& request,
                                             const std::function<bool()>& gone);

  // An entry's value starts with a Source, and the encoded answer follows.
  struct Source {
    uint64_t epoch;
    Store::Stamp stamp;
    int64_t answer;
  };

  Answerer& answerer_;
  Store& store_;
  Monitor& monitor_;
  Mutex mutex_;
  PackedCache entries_ ABSL_GUARDED_BY(mutex_){44, 4 << 20};
};

}  // namespace autotune

#endif  // SERVER_SERVING_ANSWER_CACHE_H_
