#include "autotune/answer/catalog.h"

#include "tests/support/testing.h"

namespace autotune {
namespace {

CatalogEntry Entry(const std::string& name, const std::string& version,
                   v1::DeviceStatus::Role role = {}) {
  return {Proto<v1::Device>("name: '" + name +
                            "' compute_capability: 90 libraries { name: 'cudnn' version: '" +
                            version + "' }"),
          role, role == v1::DeviceStatus::ANSWERS_ONLY ? "" : "cuda:0"};
}

absl::StatusOr<Scope> Resolve(const std::string& target, const std::vector<CatalogEntry>& entries) {
  const absl::StatusOr<Catalog> catalog = Catalog::For(Proto<v1::Target>(target), entries);
  return catalog.ok() ? catalog->ScopeOf(ProblemOf("n=1 c=8 k=8 h=8 r=3")) : catalog.status();
}

TEST(Catalog, TheDeviceThatTunesIsMeantByDefault) {
  const Scope scope = Must(Resolve("", {Entry("A100", "9.10.2"), Entry("H100", "9.10.2"),
                                        Entry("H100", "9.19.0", v1::DeviceStatus::TUNES)}));
  EXPECT_THAT(scope.key.model, HasSubstr("H100"));
  EXPECT_EQ(scope.key.version, "9.19.0");
}

TEST(Catalog, WithoutOneTheOnlyKnownIsMeant) {
  EXPECT_EQ(Must(Resolve("", {Entry("A100", "9.10.2")})).key.version, "9.10.2");
}

TEST(Catalog, OwnDevicesComeBeforeTheClusters) {
  std::vector entries = {Entry("V100", "9.1.0"),
                         Entry("A100", "9.10.2", v1::DeviceStatus::CLUSTER)};
  EXPECT_THAT(Must(Resolve("", entries)).key.model, HasSubstr("A100"));
  entries.push_back(Entry("H100", "9.19.0", v1::DeviceStatus::TUNES));
  EXPECT_THAT(Must(Resolve("", entries)).key.model, HasSubstr("H100"));
}

TEST(Catalog, AFormerDeviceMakesNoRequestAmbiguous) {
  CatalogEntry former = Entry("H100 PCIe", "9.19.0");
  former.former = true;
  const std::vector both = {Entry("H100 SXM", "9.19.0"), former};
  EXPECT_THAT(Must(Resolve("", both)).key.model, HasSubstr("SXM"));
  EXPECT_THAT(Must(Resolve("device: 'h100'", both)).key.model, HasSubstr("SXM"));
  EXPECT_THAT(Must(Resolve("device: 'pcie'", both)).key.model, HasSubstr("PCIe"));
  EXPECT_THAT(Must(Resolve("", {former})).key.model, HasSubstr("PCIe"));
}

TEST(Catalog, SeveralAreListed) {
  EXPECT_TRUE(Fails(Resolve("", {Entry("A100", "9.10.2"), Entry("H100", "9.10.2")}),
                    Code::kInvalidArgument, "; H100"));
  EXPECT_TRUE(Fails(Resolve("", {Entry("H100", "9.10.2"), Entry("H100", "9.19.0")}),
                    Code::kInvalidArgument, "9.10.2, 9.19.0"));
}

TEST(Catalog, ANamedVersionIsNeverTakenForAnother) {
  const Scope scope = Must(Resolve("libraries { name: 'cudnn' version: '9.20.0' }",
                                   {Entry("H100", "9.19.0", v1::DeviceStatus::TUNES)}));
  EXPECT_EQ(scope.key.version, "9.20.0");
}

TEST(Catalog, AnUnknownDeviceSaysWhatIsKnown) {
  EXPECT_TRUE(
      Fails(Resolve("device: 'a10'", {Entry("A100", "9.10.2")}), Code::kNotFound, "only: A100"));
}

}  // namespace

}  // namespace autotune
