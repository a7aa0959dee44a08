#include "autotune/frameworks/xla/cache.h"

#include <farmhash.h>
#include <re2/re2.h>

#include "absl/strings/str_format.h"
#include "autotune/base/status.h"
#include "autotune/frameworks/xla/call.h"
#include "autotune/frameworks/xla/device.h"

namespace autotune::xla {

v1::XlaKey Fingerprinted(const v1::XlaKey& key) {
  v1::XlaKey brief = key;
  brief.clear_library_call();
  if (!key.device().starts_with('#')) {
    const std::string device = key.device().substr(0, key.device().find(", DNN version"));
    brief.set_device(absl::StrFormat("#%016x", util::Fingerprint64(device.data(), device.size())));
  }
  if (!key.hlo().starts_with('#')) {
    const util::uint128_t hash = util::Fingerprint128(key.hlo().data(), key.hlo().size());
    brief.set_hlo(
        absl::StrFormat("#%016x%016x", util::Uint128High64(hash), util::Uint128Low64(hash)));
  }
  return brief;
}

std::string EntryPath(const v1::XlaKey& key) {
  const v1::XlaKey brief = Fingerprinted(key);
  return absl::StrCat(brief.device().substr(1), "/", brief.hlo().substr(1), ".pb");
}

absl::StatusOr<std::string> EntryOf(const v1::XlaKey& key, const Decoded& decoded,
                                    const v1::XlaFormat& format) {
  if (decoded.entry) return decoded.result.other().config().value();
  const bool matmul = decoded.config.has_gemm();
  const std::string version = matmul ? format.cuda_version() : CudnnVersionIn(key.device());
  if (version.empty()) {
    return absl::FailedPreconditionError(
        matmul
            ? "XLA takes a matmul's entry only with its CUDA version; state it, as in --cuda 13.0.0"
            : "XLA's device has no cuDNN version");
  }
  const v1::XlaKey brief = Fingerprinted(key);
  v1::XlaCacheEntry entry;
  entry.mutable_key()->mutable_target()->set_device(brief.device().substr(1));
  entry.mutable_key()->mutable_target()->set_hlo_fingerprint(brief.hlo().substr(1));
  entry.mutable_value()->set_optimal_backend_version(version);
  v1::XlaCacheEntry::Config& config = *entry.mutable_value()->mutable_optimal_config();
  config.set_backend(!matmul                   ? kCudnnBackend
                     : IsLibraryKey(key.hlo()) ? kCublasLtBackend
                                               : kCublasLtFissionBackend);
  *config.mutable_backend_config() = decoded.config;
  return entry.SerializeAsString();
}

absl::StatusOr<v1::XlaReport> ReportOfEntry(const std::string& bytes) {
  static const RE2 kFingerprints("[0-9a-f]{16}/[0-9a-f]{32}");
  v1::XlaCacheEntry entry;
  const bool parsed = entry.ParseFromString(bytes);
  const v1::XlaCacheEntry::Target& target = entry.key().target();
  if (!parsed || !RE2::FullMatch(target.device() + "/" + target.hlo_fingerprint(), kFingerprints))
    return Invalid("this is no entry of XLA's cache, or it is damaged");
  if (!entry.value().optimal_config().has_backend_config())
    return Invalid("the entry is cut off, or has no config");
  v1::XlaResult result;
  result.mutable_other()->set_name("AutotuneEntry");
  result.mutable_other()->mutable_config()->set_type_url(
      absl::StrCat("type.googleapis.com/", kEntryType));
  result.mutable_other()->mutable_config()->set_value(bytes);
  v1::XlaReport report;
  report.mutable_key()->set_device("#" + target.device());
  report.mutable_key()->set_hlo("#" + target.hlo_fingerprint());
  report.mutable_result()->set_binary(result.SerializeAsString());
  return report;
}

}  // namespace autotune::xla
