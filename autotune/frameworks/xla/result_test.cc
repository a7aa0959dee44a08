#include "autotune/frameworks/xla/result.h"

#include "tests/support/testing.h"

namespace autotune::xla {
namespace {

v1::EncodedXlaResult Text(const std::string& text) {
  v1::EncodedXlaResult result;
  result.set_text(text);
  return result;
}

std::string BlockLevel(const std::string& fields) {
  return "other { name: 'BLOCK_LEVEL_EMITTER' config { "
         "[type.googleapis.com/xla.autotuner.BackendConfig] { block_level { " +
         fields + " } } } }";
}

TEST(XlaResult, BothFormsOfTilesAreShownInWordsAndSurviveBinary) {
  for (const char* tiles :
       {"output_tiles { sizes: 16 sizes: 32 }", "output_tile_sizes: 16 output_tile_sizes: 32"}) {
    v1::EncodedXlaResult binary;
    binary.set_binary(Must(AsBinary(
        Text(BlockLevel(std::string(tiles) + " num_warps: 2 num_ctas: 1 num_stages: 3")))));
    const Decoded decoded = Must(Decode(Text(Must(AsText(binary)))));
    Must(Validate(decoded));
    EXPECT_EQ(Describe(decoded), "block-level tiles 16x32, 2 warps, 1 CTAs, 3 stages");
  }
}

TEST(XlaResult, NonsenseIsRefused) {
  for (const std::string& text : std::vector<std::string>{
           "", "gemm { algorithm: 128 }", "algorithm { algo_id: -1 }",
           "gemm {} failure { msg: 'x' }",
           "triton { block_m: 48 block_n: 32 block_k: 32 num_warps: 4 }",
           BlockLevel("num_warps: 2"), BlockLevel("output_tiles { sizes: 0 } num_warps: 2"),
           BlockLevel("output_tiles { sizes: 1 } num_warps: 3")}) {
    EXPECT_TRUE(Fails(Validate(Must(Decode(Text(text)))), Code::kInvalidArgument)) << text;
  }
}

TEST(XlaResult, AnUnknownKindKeepsItsOwnEncodingOnly) {
  const v1::EncodedXlaResult future = Text("quantum_kernel { qubits: 3 }");
  Must(Validate(Must(Decode(future))));
  EXPECT_EQ(Must(AsText(future)), future.text());
  EXPECT_TRUE(Fails(AsBinary(future), Code::kFailedPrecondition, "only as text"));
}

}  // namespace
}  // namespace autotune::xla
