#include "autotune/problem/headroom.h"

#include <algorithm>
#include <array>

namespace autotune {

bool HasLittleToGain(const Problem& problem, const v1::Device& device) {
  // A100, H100 and H200, B200, and B300. The other chips gain 4% even on large shapes.
  constexpr std::array kDataCentre = {80, 90, 100, 103};
  if (!problem.is_matmul() || std::ranges::count(kDataCentre, device.compute_capability()) == 0)
    return false;
  const v1::Matmul& matmul = problem.matmul();
  const auto [narrow, wide] = std::minmax({matmul.m(), matmul.n()});
  // A size that is a multiple of 8 but not of 16 is a known cliff.
  return narrow >= 512 && wide >= 1024 && matmul.k() >= 512 && matmul.alignment_bytes() >= 16 &&
         (matmul.m() | matmul.n() | matmul.k()) % 16 == 0;
}

}  // namespace autotune
