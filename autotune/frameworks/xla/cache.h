// XLA's newer cache, of JAX 0.11 and later.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_CACHE_H_
#define AUTOTUNE_FRAMEWORKS_XLA_CACHE_H_

#include <string>

#include "absl/status/statusor.h"
#include "autotune/frameworks/xla/result.h"
#include "autotune/v1/xla.pb.h"

namespace autotune::xla {

// The key as that cache has it: "#" and a fingerprint, for the device and for the HLO. One that is
// so already stays.
v1::XlaKey Fingerprinted(const v1::XlaKey& key);

// "DEVICE/HLO.pb", below the cache's folder.
std::string EntryPath(const v1::XlaKey& key);

// An encoded XlaCacheEntry. A report that came from one gives it back unchanged.
// FAILED_PRECONDITION if the version that the entry needs is not known.
absl::StatusOr<std::string> EntryOf(const v1::XlaKey& key, const Decoded& decoded,
                                    const v1::XlaFormat& format);

// From an encoded XlaCacheEntry, with its key fingerprinted.
absl::StatusOr<v1::XlaReport> ReportOfEntry(const std::string& bytes);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_CACHE_H_
