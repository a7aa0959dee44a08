#include "client/cli/knobs.h"

#include <re2/re2.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace autotune::cli {
namespace {

struct Meaning {
  const char* pattern;
  const char* words;
};

// The first that matches counts. cuBLASLt's come from cublasLt.h. cuDNN names its knobs, and does
// not say what their values stand for.
constexpr auto kMeanings = std::to_array<Meaning>({
    {R"(algo (\d+))", R"(cuBLASLt's family of kernels number \1)"},
    {R"(tile=(\d+)x(\d+))", R"(each thread block computes \1 by \2 elements of the result)"},
    {R"(stages=(\d+)x(\d+))",
     R"(the inputs pass through \2 buffers in shared memory, each \1 deep)"},
    {R"(stages=(\d+)xAUTO)", R"(the inputs pass through buffers in shared memory, each \1 deep)"},
    {R"(cluster=(\d+)x(\d+)x(\d+))", R"(thread blocks share loads in clusters of \1 by \2 by \3)"},
    {R"(split_k=(\d+))", "each sum is split into parts that run side by side"},
    {R"(split_k=-\d+)", "the library decides how each sum is split"},
    {"reduction=in_place", "the parts are added up in the output buffer"},
    {"reduction=compute_type", "the parts are added up afterwards, at full precision"},
    {"reduction=output_type", "the parts are added up afterwards, in the result's type"},
    {"swizzle=.*", "the order in which thread blocks take their tiles, for the L2 cache"},
    {"option=.*", "a variant that is particular to this family of kernels"},
    {"inner=.*", "the shape of the tensor core instruction"},

    {R"(engine (\d+))", R"(cuDNN's family of kernels number \1)"},
    {"(tile_size|tile_m|tile_n|tile_rows|tile_cols)=.*",
     "which size of tile a thread block computes"},
    {"(tilek|kblock|chunk_k)=.*", "how much of each sum is taken in one step"},
    {"stages=.*", "how many loads are under way while the tile is computed"},
    {"tile_cga.*", "how thread blocks are grouped into clusters"},
    {"(split_k|split_k_slc|cta_split_k_mode|split_k_buf|sliced|stream_k)=.*",
     "how each sum is split among thread blocks"},
    {"split_(h|rs|cols|p_slc)=.*", "how the image or the window is split among thread blocks"},
    {"reduction_mode=.*", "how the parts of a split sum are added up"},
    {"(ldg[abc]|load_size|use_tex|singlebuffer)=.*", "how the tensors are loaded from memory"},
    {"(idx_mode|edge)=.*", "how addresses and the image's edges are handled"},
    {"wino_tile=.*", "the tile of the Winograd transform"},
    {"(block_size|occupancy|cta_count|array_size_per_thread|num_c_per_block)=.*",
     "how the work is shared among threads and thread blocks"},
    {"(kernel_cfg|warp_spec_cfg|specfilt)=.*", "which of the engine's kernels runs"},
    {"swap_ab=.*", "whether the two operands change places"},
    {"workspace=.*", "how much workspace the engine may take"},
    {R"(\w+=.*)", "a setting that the library does not document"},

    {"data repacked", "the data is copied into the kernel's own layout, within the time shown"},
    {"weights repacked", "the weights are copied into the kernel's own layout"},
    {"(?:ref|simple)[^:]*:.*", "oneDNN's plain reference code"},
    {R"(.*gemm.*:(\w+))", R"(oneDNN's general matrix multiplication, of the kind \1)"},
    {R"(.*:(\w+))", R"(a kernel that oneDNN generates for the instruction set \1)"},
});

}  // namespace

std::vector<std::pair<std::string, std::string>> KnobsInWords(absl::string_view description) {
  std::string parts(description);
  RE2::GlobalReplace(&parts, R"(, | (\w+=))", "\n\\1");
  std::vector<std::pair<std::string, std::string>> explained;
  for (const std::string& part : std::vector<std::string>(absl::StrSplit(parts, '\n'))) {
    for (const auto& [pattern, words] : kMeanings) {
      std::string meaning;
      if (!RE2::Extract(part, absl::StrCat("^(?:", pattern, ")$"), words, &meaning)) continue;
      explained.emplace_back(part, meaning);
      break;
    }
  }
  return explained;
}

}  // namespace autotune::cli
