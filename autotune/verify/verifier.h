// A Verifier owns one problem's tensors on a device, each between guard bands and aligned exactly
// as the problem promises. All candidates are timed and checked on them. Not thread-safe.
//
//   ASSIGN_OR_RETURN(auto verifier, Verifier::Create(problem, device));
//   const auto launch = [&](const Buffers& buffers) { return plan.Launch(buffers); };
//   ASSIGN_OR_RETURN(Verifier::Verdict failure, verifier->Check(candidate, launch));
#ifndef AUTOTUNE_VERIFY_VERIFIER_H_
#define AUTOTUNE_VERIFY_VERIFIER_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"
#include "autotune/verify/contraction.h"
#include "autotune/verify/device.h"
#include "autotune/verify/tolerance.h"
#include "autotuned/buffers.h"

namespace autotune::verify {

class Verifier {
 public:
  static constexpr int64_t kGuardBytes = 256 << 10;

  using Launch = std::function<absl::Status(const Buffers&)>;
  // A Verdict is empty if the candidate passed.
  using Verdict = std::optional<v1::Failure>;

  // `device` must outlive the verifier. Errors are the device's.
  static absl::StatusOr<std::unique_ptr<Verifier>> Create(const Problem& problem, Device& device);

  // Returns copies of the tensors that hold random data, and share one workspace. There is only one
  // if memory is short. They stay valid until the next call, which must ask for as many, or for
  // one.
  absl::StatusOr<std::vector<Buffers>> ForTiming(uint64_t workspace_bytes, int copies = 1);
  // Returns the size of each slot's tensor.
  std::array<int64_t, kSlotCount> TensorBytes() const;

  // Runs `launch` on known data and compares every output with the reference. It also finds writes
  // to a guard band, to an input, or between outputs. Errors are the device's or the launch's.
  absl::StatusOr<Verdict> Check(const v1::Candidate& candidate, const Launch& launch);

 private:
  struct Guarded {
    Memory memory;
    int64_t allocated_bytes = 0;
    uint8_t* data = nullptr;
    int64_t bytes = 0;
    uint64_t digest = 0;
  };
  // The inputs hold one of these, or the data of a round of the check.
  static constexpr int kUnknownData = -1;
  static constexpr int kTimingData = -2;

  Verifier(const Problem& problem, Device& device);

  absl::StatusOr<Guarded> Allocate(int64_t bytes, int64_t alignment);
  absl::StatusOr<Buffers> WithWorkspace(uint64_t bytes);
  absl::Status MakeCopies(int count);
  View ViewOf(Slot slot) const;
  View Table() const;
  Fold FoldOf(Slot slot, int round) const;

  absl::Status FillInputs(int round);
  absl::Status Poison(Guarded& buffer, uint8_t value);
  absl::StatusOr<Verdict> FindStrayWrites();
  absl::StatusOr<Verdict> CompareBiasGradient();
  absl::StatusOr<Verdict> CompareAmax();
  absl::StatusOr<Verdict> CompareOutput(Slot slot, int round, uint8_t poison,
                                        const Tolerance& tolerance);
  absl::StatusOr<Verdict> CheckOnce(const v1::Candidate& candidate, const Launch& launch, int round,
                                    uint8_t integer_poison);

  template <typename Body>
  absl::StatusOr<Findings> Find(Body kernel);
  absl::StatusOr<uint64_t> DigestOf(const Guarded& buffer);

  Device& device_;
  const Contraction contraction_;
  const CheckPlan plan_;
  std::array<Guarded, kSlotCount> tensors_;
  // These are the copies of the tensors after the first, and the memory that they lie in.
  std::optional<std::vector<Buffers>> copies_;
  Guarded copies_memory_;
  Guarded workspace_;
  Guarded table_;
  Memory findings_;
  int contents_ = kUnknownData;
  int table_round_ = kUnknownData;
};

}  // namespace autotune::verify

#endif  // AUTOTUNE_VERIFY_VERIFIER_H_
