#include "autotune/frameworks/xla/cache.h"

#include "tests/support/testing.h"

namespace autotune::xla {
namespace {

v1::XlaKey FusionOnH100() {
  return Proto<v1::XlaKey>(R"(hlo: "{ dot }" device: "CUDA: 9.0, Cores: 132, GPU clock: 1.98 GHz, "
      "Memory bandwidth: 3352 GB/s, L2 cache: 50 MB, DNN version: 9.29.0")");
}

Decoded DecodedText(const std::string& text) {
  v1::EncodedXlaResult encoded;
  encoded.set_text(text);
  return Must(Decode(encoded));
}

// JAX 0.12.1 logs this fingerprint for that device.
TEST(Cache, TheDevicesFingerprintIsXlasOwn) {
  EXPECT_TRUE(EntryPath(FusionOnH100()).starts_with("699b92c0fb30cb16/"));
  EXPECT_EQ(EntryPath(Fingerprinted(FusionOnH100())), EntryPath(FusionOnH100()));
}

TEST(Cache, AnEntryComesBackFromItsReportUnchanged) {
  const Decoded ours = DecodedText("gemm { algorithm: 3 }");
  EXPECT_TRUE(Fails(EntryOf(FusionOnH100(), ours, {}), Code::kFailedPrecondition, "--cuda"));
  const std::string entry =
      Must(EntryOf(FusionOnH100(), ours, Proto<v1::XlaFormat>("cuda_version: '13.0.0'")));
  const v1::XlaReport report = Must(ReportOfEntry(entry));
  const Decoded reported = Must(Decode(report.result()));
  EXPECT_EQ(Must(reported.entry).value().optimal_config().backend(), kCublasLtFissionBackend);
  EXPECT_EQ(reported.config.gemm().algorithm(), 3);
  EXPECT_EQ(Must(EntryOf(report.key(), reported, {})), entry);
  for (size_t size = 0; size < entry.size(); ++size)
    EXPECT_FALSE(ReportOfEntry(entry.substr(0, size)).ok()) << size;
}

}  // namespace
}  // namespace autotune::xla
