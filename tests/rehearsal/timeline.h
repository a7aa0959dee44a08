// When the card's work starts and ends. Its figures are made up, and are no GPU's.
#ifndef AUTOTUNE_TESTS_REHEARSAL_TIMELINE_H_
#define AUTOTUNE_TESTS_REHEARSAL_TIMELINE_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tests/rehearsal/settings.h"

namespace rehearsal {

int Multiprocessors();
inline constexpr int64_t kL2Bytes = 50 << 20;
inline constexpr double kRatedGhz = 1.98;

// The card keeps to the host's clock, so that the host's delays show between its kernels.
double NowUs();
void WaitUntilUs(double time_us);

uint64_t HashOf(std::initializer_list<int64_t> values);

// A convolution or a matmul as a product of m x k by k x n, and how a kernel divides it.
struct Tiling {
  double m, n, k, batch;
  // Of the operands and the result.
  double bytes;
  double tile_m, tile_n;
  double splits = 1;
  double cluster_m = 1, cluster_n = 1;
  // Of one multiprocessor, at the rated clock and with the best tile.
  double flops_per_us;
  // Equal for launches of one compiled kernel. It gives each kernel a quirk of a few percent.
  uint64_t kernel;
  // Equal for the kernels that are loaded together.
  uint64_t module = 0;
  // It shares its work out so that no wave is partly idle.
  bool even_waves = false;

  double Blocks() const;
  double Waves() const { return Blocks() / Multiprocessors(); }
  // Without noise. `slowness` is the length of a cycle over the rated one.
  double TimeUs(double slowness = 1, bool warm_cache = false, bool in_graph = false) const;
  // Of that, how long its sums take.
  double ComputeUs() const;
};

// One in-order queue. Not thread-safe.
class Timeline {
 public:
  // From when it can start, to when it ends.
  using Step = std::function<double(double start_us)>;

  void Enqueue(Step step) { steps_.emplace_back(NowUs(), std::move(step)); }
  // Returns once all the steps have ended.
  void Drain();
  // Whether they have.
  bool Idle();

  // For steps. Work that starts at `start_us` ends later than it would alone, beside a neighbour.
  double EndOf(double start_us, double work_us);
  // `input` tells whether the kernel's operands are in the cache. In a graph it starts sooner.
  double RunKernel(double start_us, const Tiling& tiling, const Plant& plant, const void* input,
                   bool in_graph);
  // Writing leaves the cache's lines dirty, and whatever evicts them pays for writing them back.
  double Overwrite(double start_us, int64_t bytes);
  double ReadThrough(double start_us, int64_t bytes);
  // The longest that the neighbour has the card between the two times.
  double LongestGapUs(double start_us, double end_us) const;
  double Slowness() const;
  const Settings& settings() const { return *settings_; }

 private:
  // Works out when the queued steps end.
  void Schedule();
  // Returns how long it takes to write back the dirty lines that this much traffic evicts.
  double Evict(double bytes);
  void DrawPower(double until_us, double power);

  std::vector<std::pair<double, Step>> steps_;
  std::shared_ptr<const Settings> settings_ = CurrentSettings();
  double free_at_us_ = 0;
  double worked_us_ = 0;
  // All that has passed through the cache, and how much that was when each input was last read.
  double traffic_bytes_ = 0;
  std::unordered_map<const void*, double> read_at_bytes_;
  double dirty_bytes_ = 0;
  double mean_power_ = 0;
  double power_until_us_ = 0;
  std::mt19937_64 random_;
};

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_TIMELINE_H_
