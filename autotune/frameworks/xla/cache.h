// Converts keys and results to and from XLA's newer cache, that of JAX 0.11 and later.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_CACHE_H_
#define AUTOTUNE_FRAMEWORKS_XLA_CACHE_H_

#include <string>

#include "absl/status/statusor.h"
#include "autotune/frameworks/xla/result.h"
#include "autotune/v1/xla.pb.h"

namespace autotune::xla {

// Returns the key with its device and its HLO each as "#" and a fingerprint, if they are not yet.
v1::XlaKey Fingerprinted(const v1::XlaKey& key);

// Returns "DEVICE/HLO.pb", which is relative to the cache's folder.
std::string EntryPath(const v1::XlaKey& key);

// Returns an encoded XlaCacheEntry: the original one, if the report came from one. Returns
// FAILED_PRECONDITION if the version that the entry needs is not known.
absl::StatusOr<std::string> EntryOf(const v1::XlaKey& key, const Decoded& decoded,
                                    const v1::XlaFormat& format);

// Returns the report for an encoded XlaCacheEntry, with its key fingerprinted.
absl::StatusOr<v1::XlaReport> ReportOfEntry(const std::string& bytes);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_CACHE_H_
