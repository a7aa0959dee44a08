// libFuzzer's targets, chosen by AUTOTUNE_FUZZ_READER. scripts/fuzz.sh builds and runs them.

#include <google/protobuf/stubs/logging.h>

#include <cstdlib>
#include <sstream>

#include "autotune/frameworks/xla/call.h"
#include "autotune/frameworks/xla/result.h"
#include "client/formats/logs.h"
#include "client/formats/xla_cache_file.h"
#include "client/formats/xla_results.h"

namespace autotune {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

// Whatever is read must mean the same problem once it has been to the daemon.
absl::Status Examine(const Input& input) {
  if (input.xla_result) {
    if (const auto decoded = xla::Decode(*input.xla_result);
        decoded.ok() && xla::Validate(*decoded).ok()) {
      Require(!xla::Describe(*decoded).empty());
    }
  }
  if (!input.problem.ok()) return absl::OkStatus();
  const absl::StatusOr<Problem> again = Problem::Create(input.problem->proto());
  Require(again.ok() && again->key() == input.problem->key());
  if (const auto call = xla::ParseCall(input.xla_key ? input.xla_key->hlo() : ""); call.ok()) {
    const absl::StatusOr<Problem> from_key = xla::ProblemOf(*call);
    Require(!from_key.ok() || from_key->key() == input.problem->key());
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace autotune

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const absl::string_view reader =
      absl::NullSafeStringView(std::getenv("AUTOTUNE_FUZZ_READER"));
  const google::protobuf::LogSilencer quiet;
  std::istringstream stream(std::string(reinterpret_cast<const char*>(data), size));
  autotune::TextFile file(stream, "fuzz");
  if (reader == "log" || reader == "hlo" || reader == "tunableop") {
    autotune::ReadLog(file, {}, autotune::Examine).IgnoreError();
  } else if (reader == "cache") {
    autotune::ReadXlaCache(file, autotune::Examine).IgnoreError();
  } else {
    autotune::ReadXlaResults(file, autotune::Examine).IgnoreError();
  }
  return 0;
}
