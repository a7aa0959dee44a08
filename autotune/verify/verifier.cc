#include "autotune/verify/verifier.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/limits.h"

namespace autotune::verify {
namespace {

// Guard bytes are NaN or enormous in every float type, so reading past an input spoils the result.
constexpr uint8_t kGuardByte = 0xfd;
// These bytes are NaN in every float type.
constexpr uint8_t kFloatPoison = 0xff;
// Any integer could be a right answer, but not both of these.
constexpr std::array<uint8_t, 2> kIntegerPoisons = {0x55, 0xaa};

// A workspace this much too large is kept, since allocating for every candidate takes time.
constexpr int64_t kSpareWorkspaceBytes = 256 << 20;

constexpr std::array kInputSlots = {kLhs,       kRhs,       kSide,         kBias,     kOperandScale,
                                    kUnitScale, kRowScales, kColumnScales, kAuxInput, kScalars};
// The first two slots are checked against the output, which its own check may erase.
constexpr std::array kOutputSlots = {kBiasGradient, kAmax, kOut, kAux};
constexpr std::array<const char*, kSlotCount> kSlotNames = {"the first operand",
                                                            "the second operand",
                                                            "the side input",
                                                            "the bias",
                                                            "a scale",
                                                            "a scale",
                                                            "the output",
                                                            "the auxiliary output",
                                                            "the scales of the rows",
                                                            "the scales of the columns",
                                                            "the auxiliary input",
                                                            "the bias gradient",
                                                            "amax",
                                                            "alpha and beta"};

bool IsScaleVector(Slot slot) { return slot == kRowScales || slot == kColumnScales; }
bool IsScale(Slot slot) {
  return slot == kOperandScale || slot == kUnitScale || slot == kScalars || IsScaleVector(slot);
}

// Threads cannot store single bits side by side, so a mask is filled by bytes.
FillNoise NoiseFor(const Tensor& tensor, void* data, uint64_t seed) {
  if (tensor.view.type == Scalar::kBit) return {data, Scalar::kS8, tensor.Bytes(), seed};
  return {data, tensor.view.type, tensor.elements, seed};
}

Verifier::Verdict Fail(v1::Failure::Kind kind, std::string reason) {
  v1::Failure failure;
  failure.set_kind(kind);
  failure.set_reason(std::move(reason));
  return failure;
}

}  // namespace

Verifier::Verifier(const Problem& problem, Device& device)
    : device_(device),
      contraction_(ContractionOf(problem)),
      plan_(PlanCheck(contraction_, device.ReferenceTerms())) {}

absl::StatusOr<std::unique_ptr<Verifier>> Verifier::Create(const Problem& problem, Device& device) {
  std::unique_ptr<Verifier> verifier(new Verifier(problem, device));
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const std::optional<Tensor>& tensor = verifier->contraction_.tensors[slot];
    if (!tensor) continue;
    const int64_t alignment = IsScale(static_cast<Slot>(slot)) || slot == kAmax
                                  ? Device::kAlignment
                                  : verifier->contraction_.alignment_bytes;
    ASSIGN_OR_RETURN(verifier->tensors_[slot], verifier->Allocate(tensor->Bytes(), alignment));
  }
  const View table = verifier->Table();
  ASSIGN_OR_RETURN(verifier->table_, verifier->Allocate(Tensor{table, Count(table.sizes)}.Bytes(),
                                                        Device::kAlignment));
  ASSIGN_OR_RETURN(verifier->findings_, device.Allocate(sizeof(Findings)));
  return verifier;
}

absl::StatusOr<Verifier::Guarded> Verifier::Allocate(int64_t bytes, int64_t alignment) {
  const int64_t offset = kGuardBytes + alignment % Device::kAlignment;
  Guarded buffer{.allocated_bytes = RoundUp(offset + bytes + kGuardBytes, Device::kAlignment),
                 .bytes = bytes};
  ASSIGN_OR_RETURN(buffer.memory, device_.Allocate(buffer.allocated_bytes));
  buffer.data = buffer.memory.get() + offset;
  return buffer;
}

absl::StatusOr<Buffers> Verifier::WithWorkspace(uint64_t bytes) {
  if (bytes > kMaxSize) return absl::ResourceExhaustedError("the workspace is past any memory");
  const auto size = static_cast<int64_t>(bytes);
  const int64_t spare = workspace_.allocated_bytes - size - 2 * kGuardBytes;
  if (spare < 0 || spare > std::max(size, kSpareWorkspaceBytes)) {
    workspace_ = {};
    ASSIGN_OR_RETURN(workspace_, Allocate(size, Device::kAlignment));
  }
  workspace_.bytes = size;
  Buffers buffers{.workspace = workspace_.data, .workspace_bytes = bytes};
  std::ranges::transform(tensors_, buffers.tensors.begin(), &Guarded::data);
  return buffers;
}

View Verifier::ViewOf(Slot slot) const {
  View view = contraction_.ViewOf(slot);
  view.data = tensors_[slot].data;
  return view;
}

View Verifier::Table() const {
  const Scalar output = contraction_.ViewOf(kOut).type;
  const bool complex = output == Scalar::kC64 || output == Scalar::kC128;
  View table{table_.data, complex ? Scalar::kC128 : Scalar::kF64, plan_.table_sizes};
  for (int axis = 0; axis < kAxes; ++axis) {
    Index step{};
    step[axis] = 1;
    table.strides[axis] = Flatten(step, table.sizes);
  }
  return table;
}

Fold Verifier::FoldOf(Slot slot, int round) const {
  Fold fold{.seed = Hash(round, slot)};
  if (slot == kLhs || slot == kRhs) fold.period = plan_.table_sizes[slot == kLhs ? 1 : 2];
  return fold;
}

template <typename Body>
absl::StatusOr<Findings> Verifier::Find(Body kernel) {
  kernel.findings = reinterpret_cast<Findings*>(findings_.get());
  RETURN_IF_ERROR(device_.Set(kernel.findings, 0, sizeof(Findings)));
  RETURN_IF_ERROR(device_.Run(kernel));
  Findings findings{};
  RETURN_IF_ERROR(device_.Read(&findings, kernel.findings, sizeof(Findings)));
  return findings;
}

absl::StatusOr<uint64_t> Verifier::DigestOf(const Guarded& buffer) {
  ASSIGN_OR_RETURN(const Findings sum,
                   Find(Digest{reinterpret_cast<const uint64_t*>(buffer.memory.get()),
                               buffer.allocated_bytes / 8}));
  return sum.count;
}

std::array<int64_t, kSlotCount> Verifier::TensorBytes() const {
  std::array<int64_t, kSlotCount> bytes{};
  std::ranges::transform(tensors_, bytes.begin(), &Guarded::bytes);
  return bytes;
}

// Each tensor of a copy is aligned exactly as its original is.
absl::Status Verifier::MakeCopies(int count) {
  const auto room = [](const Guarded& tensor) {
    return RoundUp(tensor.bytes, Device::kAlignment) + Device::kAlignment;
  };
  int64_t bytes = 0;
  for (const Guarded& tensor : tensors_) bytes += room(tensor);
  absl::StatusOr<Guarded> memory = Allocate(count * bytes, Device::kAlignment);
  copies_.emplace();
  if (absl::IsResourceExhausted(memory.status())) return absl::OkStatus();
  ASSIGN_OR_RETURN(copies_memory_, std::move(memory));
  uint8_t* next = copies_memory_.data;
  copies_->resize(count);
  for (Buffers& copy : *copies_) {
    for (int slot = 0; slot < kSlotCount; ++slot) {
      const Guarded& tensor = tensors_[slot];
      if (tensor.data == nullptr) continue;
      copy.tensors[slot] = next + reinterpret_cast<uintptr_t>(tensor.data) % Device::kAlignment;
      next += room(tensor);
      if (std::ranges::count(kInputSlots, slot) > 0)
        RETURN_IF_ERROR(device_.Copy(copy.tensors[slot], tensor.data, tensor.bytes));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Buffers>> Verifier::ForTiming(uint64_t workspace_bytes, int copies) {
  if (contents_ != kTimingData) {
    contents_ = kUnknownData;
    for (const Slot slot : kInputSlots) {
      const std::optional<Tensor>& tensor = contraction_.tensors[slot];
      if (!tensor) continue;
      RETURN_IF_ERROR(device_.Run(NoiseFor(*tensor, tensors_[slot].data, Hash(0, slot))));
    }
    contents_ = kTimingData;
  }
  ASSIGN_OR_RETURN(const Buffers first, WithWorkspace(workspace_bytes));
  std::vector<Buffers> all = {first};
  if (copies == 1) return all;
  if (!copies_) RETURN_IF_ERROR(MakeCopies(copies - 1));
  for (const Buffers& copy : *copies_) all.emplace_back(first).tensors = copy.tensors;
  return all;
}

absl::Status Verifier::FillInputs(int round) {
  for (const Slot slot : kInputSlots) {
    Guarded& buffer = tensors_[slot];
    if (buffer.data == nullptr) continue;
    FillPattern fill{ViewOf(slot), plan_.pattern, slot == kRhs ? plan_.rhs_unit : 1,
                     FoldOf(slot, round)};
    if (IsScale(slot)) fill.pattern = Pattern::kConstant;
    if (IsScaleVector(slot)) fill.pattern = Pattern::kFractions;
    if (slot == kOperandScale) fill.unit = kOperandScaleValue;
    RETURN_IF_ERROR(device_.Set(buffer.memory.get(), kGuardByte, buffer.allocated_bytes));
    const Tensor tensor = contraction_.tensors[slot].value_or(Tensor{});
    RETURN_IF_ERROR(slot == kAuxInput ? device_.Run(NoiseFor(tensor, buffer.data, fill.fold.seed))
                                      : device_.Run(fill));
    ASSIGN_OR_RETURN(buffer.digest, DigestOf(buffer));
  }
  // A candidate that was only timed may have written anywhere, the table included.
  if (table_round_ == round) {
    ASSIGN_OR_RETURN(const uint64_t digest, DigestOf(table_));
    if (digest == table_.digest) return absl::OkStatus();
  }
  RETURN_IF_ERROR(device_.Set(table_.memory.get(), 0, table_.allocated_bytes));
  RETURN_IF_ERROR(
      device_.Run(Reference{ViewOf(kLhs), ViewOf(kRhs), contraction_.windows, Table()}));
  ASSIGN_OR_RETURN(table_.digest, DigestOf(table_));
  table_round_ = round;
  return absl::OkStatus();
}

absl::Status Verifier::Poison(Guarded& buffer, uint8_t value) {
  RETURN_IF_ERROR(device_.Set(buffer.data - kGuardBytes, kGuardByte, kGuardBytes));
  RETURN_IF_ERROR(device_.Set(buffer.data, value, buffer.bytes));
  return device_.Set(buffer.data + buffer.bytes, kGuardByte, kGuardBytes);
}

absl::StatusOr<Verifier::Verdict> Verifier::FindStrayWrites() {
  std::vector<std::pair<const Guarded*, const char*>> buffers = {{&workspace_, "the workspace"}};
  for (int slot = 0; slot < kSlotCount; ++slot) {
    if (tensors_[slot].data != nullptr) buffers.emplace_back(&tensors_[slot], kSlotNames[slot]);
  }
  for (const auto& [buffer, name] : buffers) {
    for (const int64_t start : {-kGuardBytes, buffer->bytes}) {
      ASSIGN_OR_RETURN(const Findings found,
                       Find(Scan{buffer->data + start, kGuardBytes, kGuardByte}));
      if (found.count == 0) continue;
      return Fail(v1::Failure::OUT_OF_BOUNDS,
                  absl::StrFormat("wrote %d bytes outside %s, which has %d, such as at offset %d",
                                  found.count, name, buffer->bytes, start + found.where));
    }
  }
  for (const Slot slot : kInputSlots) {
    if (tensors_[slot].data == nullptr) continue;
    ASSIGN_OR_RETURN(const uint64_t digest, DigestOf(tensors_[slot]));
    if (digest != tensors_[slot].digest) {
      return Fail(v1::Failure::OUT_OF_BOUNDS, absl::StrCat("wrote to ", kSlotNames[slot]));
    }
  }
  return std::nullopt;
}

absl::StatusOr<Verifier::Verdict> Verifier::CompareBiasGradient() {
  const View sums = ViewOf(kBiasGradient);
  const View terms = ViewOf(contraction_.summed);
  const double tolerance =
      4 * std::max(Roundoff(sums.type), Roundoff(terms.type)) +
      Roundoff(contraction_.compute) * std::sqrt(static_cast<double>(terms.sizes[2])) * 16 +
      (contraction_.allow_tf32 ? 4 * Roundoff(Scalar::kF16) : 0);
  ASSIGN_OR_RETURN(const Findings wrong,
                   Find(CompareSums{sums, terms, std::min(tolerance, 0.125)}));
  if (wrong.count == 0) return std::nullopt;
  return Fail(v1::Failure::WRONG_RESULT,
              absl::StrFormat("element %d of the bias gradient is %g, not %g +- %.2g", wrong.where,
                              wrong.actual, wrong.expected, wrong.tolerance));
}

// D's scale is 1, so amax and the largest output differ only by the output's rounding.
absl::StatusOr<Verifier::Verdict> Verifier::CompareAmax() {
  const View out = ViewOf(kOut);
  const auto* amax = reinterpret_cast<const float*>(tensors_[kAmax].data);
  const double slack = 2 * std::max(Roundoff(out.type), Roundoff(Scalar::kBf16));
  ASSIGN_OR_RETURN(const Findings near, Find(CountLarge{out, amax, 1 - slack}));
  ASSIGN_OR_RETURN(const Findings above, Find(CountLarge{out, amax, 1 + slack}));
  if (near.count > 0 && above.count == 0) return std::nullopt;
  return Fail(v1::Failure::WRONG_RESULT, "amax is not the largest magnitude in the output");
}

absl::StatusOr<Verifier::Verdict> Verifier::CompareOutput(Slot slot, int round, uint8_t poison,
                                                          const Tolerance& tolerance) {
  if (slot == kBiasGradient) return CompareBiasGradient();
  if (slot == kAmax) return CompareAmax();
  const View out = ViewOf(slot);
  const Guarded& buffer = tensors_[slot];
  // The gaps in D may hold the caller's data. The auxiliary output's padding is the library's.
  const bool has_gaps = slot == kOut && Tensor{out, Count(out.sizes)}.Bytes() < buffer.bytes;
  Compare compare{out,
                  ViewOf(kSide),
                  ViewOf(kBias),
                  ViewOf(kRowScales),
                  ViewOf(kColumnScales),
                  ViewOf(kAuxInput),
                  Table(),
                  FoldOf(kLhs, round),
                  FoldOf(kRhs, round),
                  contraction_.epilogue,
                  tolerance,
                  has_gaps ? poison : -1};
  if (slot == kAux) compare.epilogue.activation = Activation::kNone;
  ASSIGN_OR_RETURN(const Findings wrong, Find(compare));
  if (wrong.count > 0) {
    return Fail(v1::Failure::WRONG_RESULT,
                absl::StrFormat("%d of %d values in %s are wrong: element %d is %g, not %g +- %.2g",
                                wrong.count, Count(out.sizes), kSlotNames[slot],
                                out.Offset(Unflatten(wrong.where, out.sizes)), wrong.actual,
                                wrong.expected, wrong.tolerance));
  }
  if (!has_gaps) return std::nullopt;
  ASSIGN_OR_RETURN(const Findings stray, Find(Scan{buffer.data, buffer.bytes, poison}));
  if (stray.count == 0) return std::nullopt;
  return Fail(v1::Failure::OUT_OF_BOUNDS,
              absl::StrCat("wrote into a gap of the output, at byte ", stray.where));
}

absl::StatusOr<Verifier::Verdict> Verifier::CheckOnce(const v1::Candidate& candidate,
                                                      const Launch& launch, int round,
                                                      uint8_t integer_poison) {
  const auto poison = [&](Slot slot) {
    return IsInteger(ViewOf(slot).type) ? integer_poison : kFloatPoison;
  };
  ASSIGN_OR_RETURN(const Buffers buffers, WithWorkspace(WorkspaceBytes(candidate)));
  RETURN_IF_ERROR(Poison(workspace_, kFloatPoison));
  for (const Slot slot : kOutputSlots) {
    if (tensors_[slot].data != nullptr) RETURN_IF_ERROR(Poison(tensors_[slot], poison(slot)));
  }
  if (std::exchange(contents_, kUnknownData) != round) RETURN_IF_ERROR(FillInputs(round));

  RETURN_IF_ERROR(launch(buffers));

  ASSIGN_OR_RETURN(Verdict verdict, FindStrayWrites());
  const Tolerance tolerance = ToleranceFor(contraction_, plan_, candidate);
  for (const Slot slot : kOutputSlots) {
    if (verdict || tensors_[slot].data == nullptr) continue;
    ASSIGN_OR_RETURN(verdict, CompareOutput(slot, round, poison(slot), tolerance));
  }
  if (!verdict) contents_ = round;
  return verdict;
}

absl::StatusOr<Verifier::Verdict> Verifier::Check(const v1::Candidate& candidate,
                                                  const Launch& launch) {
  const bool any_integer =
      std::ranges::any_of(kOutputSlots, [&](Slot slot) { return IsInteger(ViewOf(slot).type); });
  for (int round = 0; round < plan_.rounds; ++round) {
    for (const uint8_t poison : kIntegerPoisons) {
      ASSIGN_OR_RETURN(Verdict verdict, CheckOnce(candidate, launch, round, poison));
      if (verdict) return verdict;
      if (!any_integer) break;
    }
  }
  return std::nullopt;
}

}  // namespace autotune::verify
