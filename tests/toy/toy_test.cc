#include "tests/toy/toy.h"

#include <type_traits>

#include "server/admin/inspect.h"
#include "server/admin/transfer.h"
#include "tests/support/rig.h"

namespace autotune::toy {
namespace {

static_assert(!std::is_default_constructible_v<MostOfDot> && std::is_default_constructible_v<Dot>,
              "an operation that forgets a case must not compile");
static_assert(!std::is_constructible_v<KernelLibrary, std::string, Hardware>,
              "nor must a library that names no operations");

class Toy : public ::testing::Test, protected Rig {
 protected:
  static void SetUpTestSuite() { AddRows(); }
  Toy() : Rig({"toy_worker"}) { StartDevices(local_queue); }

  static std::string DotOf(const std::string& length) {
    return "problems { added { operation: 'dot' description: '" + length + "' } }";
  }

  int64_t Count(const std::string& filter) {
    return Must(ListAnswers(*store, Proto<v1::ListAnswersRequest>("filter {" + filter + "}")))
        .total();
  }
};

TEST_F(Toy, AnAddedOperationIsTunedCheckedStoredAndServed) {
  const v1::Answer tuned = TuneOne(DotOf("064"));
  EXPECT_EQ(tuned.key(), "dot n=64");
  EXPECT_EQ(tuned.description(), "plain 0");
  EXPECT_EQ(tuned.coverage().failed(), 1);
  EXPECT_EQ(LookupOne(DotOf("64")).id(), tuned.id());
  EXPECT_THAT(LookupOne(DotOf("none")).error(), HasSubstr("needs a length"));
}

TEST_F(Toy, ATargetChoosesAmongTheLibrariesOfOneOperation) {
  const std::string fancy = "target { libraries { name: 'fancy' } }";
  TuneOne(DotOf("64"));
  EXPECT_EQ(LookupOne(DotOf("64") + fancy).source(), v1::SOURCE_MISSING);
  EXPECT_EQ(TuneOne(DotOf("64") + fancy).description(), "fancy 1");
  EXPECT_EQ(LookupOne(DotOf("64") + fancy).library().version(), "2.0.0");
  EXPECT_EQ(LookupOne(DotOf("64")).description(), "plain 0");
}

TEST_F(Toy, FiltersKnowItsNamesAndTakeItForNoOtherOperation) {
  TuneOne(DotOf("64"));
  TuneOne(DotOf("640"));
  EXPECT_EQ(Count("operation: 'dot' library { name: 'plain' } type: F32"), 2);
  EXPECT_EQ(Count("operation: 'long_dot'"), 1);
  EXPECT_EQ(Count("operation: 'matmul'") + Count("operation: 'conv'"), 0);
}

TEST_F(Toy, ItsAnswersMoveToADaemonWithNoDevice) {
  const v1::Answer tuned = TuneOne(DotOf("64"));
  v1::ImportRequest import;
  const auto take = [&](const v1::ExportResponse& chunk) {
    import.mutable_records()->MergeFrom(chunk.records());
  };
  EXPECT_FALSE(Must(Export(*store, {})(take)));
  Rig other;
  Must(Import(*other.store, other.committer, import.SerializeAsString()));
  EXPECT_EQ(other.LookupOne(DotOf("64")).id(), tuned.id());
}

TEST_F(Toy, WhatNoRowCoversIsRefusedByName) {
  EXPECT_THAT(TuneOne("problems { added { operation: 'fft' } }").error(),
              HasSubstr("no operation"));
  EXPECT_THAT(TuneOne("problems { matmul { m: 1 n: 1 k: 1 } }").error(), HasSubstr("no onednn"));
}

}  // namespace
}  // namespace autotune::toy
