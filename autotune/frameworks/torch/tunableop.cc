#include "autotune/frameworks/torch/tunableop.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/data_type.h"

namespace autotune::torch {
namespace {

using Matmul = v1::Matmul;

struct TypeNames {
  v1::DataType type;
  // In an operation, and in the parameters of a scaled one.
  const char* operation;
  const char* scalar;
};

constexpr auto kTypes = std::to_array<TypeNames>({
    {v1::F16, "Half", "Half"},
    {v1::BF16, "BFloat16", "BFloat16"},
    {v1::F32, "float", "Float"},
    {v1::F64, "double", "Double"},
    {v1::F8E4M3, "Float8_e4m3fn", "Float8_e4m3fn"},
    {v1::F8E5M2, "Float8_e5m2", "Float8_e5m2"},
});

// Returns null for a type that has no cuBLASLt entries.
const TypeNames* NamesOf(v1::DataType type) {
  const auto* found = std::ranges::find(kTypes, type, &TypeNames::type);
  return found == kTypes.end() ? nullptr : found;
}

absl::StatusOr<v1::DataType> TypeNamed(const std::string& name) {
  if (name == "tf32") return v1::F32;
  for (const TypeNames& names : kTypes) {
    if (name == names.operation || name == names.scalar) return names.type;
  }
  return Invalid("it cannot be tuned: its type is ", Quoted(name));
}

std::string Transposes(const Matmul& matmul) {
  return {matmul.a().transpose() ? 't' : 'n', matmul.b().transpose() ? 't' : 'n'};
}

std::string KeyOf(const Matmul& matmul, const char* operation, const std::string& types,
                  const std::string& suffix = "") {
  return absl::StrCat(operation, "TunableOp_", types, "_",
                      absl::AsciiStrToUpper(Transposes(matmul)), ",", Transposes(matmul), "_",
                      matmul.m(), "_", matmul.n(), "_", matmul.k(),
                      matmul.batch() > 1 ? absl::StrCat("_B_", matmul.batch()) : "", "_ld_",
                      matmul.a().leading_dimension(), "_", matmul.b().leading_dimension(), "_",
                      matmul.d().leading_dimension(), suffix);
}

// PyTorch gives C the type of the bias, or else that of D, or f16 beside an fp8 D.
v1::DataType ScaledCType(v1::DataType d, v1::DataType bias) {
  return TypeOr(bias, IsFp8(d) ? v1::F16 : d);
}

std::vector<Call> ScaledCallsOf(const Matmul& matmul, Version version) {
  const bool bias = matmul.epilogue() == Matmul::BIAS;
  if (version < Version{2, 15} || matmul.batch() > 1 || matmul.accumulate() ||
      (!bias && matmul.epilogue() != Matmul::NONE) || !matmul.a().scaled() ||
      !matmul.b().scaled() || matmul.c().scaled() ||
      matmul.c().type() != ScaledCType(matmul.d().type(), matmul.bias_type())) {
    return {};
  }
  const TypeNames& a = *NamesOf(matmul.a().type());
  const TypeNames& b = *NamesOf(matmul.b().type());
  const TypeNames& d = *NamesOf(matmul.d().type());
  const int mode = matmul.row_wise_scales() ? 1 : 0;
  const std::string suffix = absl::StrFormat(
      "_a_%s_b_%s_c_%s_as_Float_bs_Float_ast_%d_bst_%d_dscale_%d_fast_%d_bias_%s", a.scalar,
      b.scalar, d.scalar, mode, mode, matmul.d().scaled(), matmul.fast_accumulation(),
      bias ? NamesOf(matmul.bias_type())->scalar : "None");
  const auto with_result = [&](const char* name) {
    const std::string types = absl::StrCat(a.operation, "_", b.operation, "_", name);
    return Call{KeyOf(matmul, "ScaledGemm", types, suffix), v1::PlainCall::CUBLASLT};
  };
  // The name of f32 follows the TF32 switch, though nothing here runs in TF32.
  if (d.type == v1::F32) return {with_result("float"), with_result("tf32")};
  return {with_result(d.operation)};
}

absl::Status ReadScaled(const std::string& types, const std::string& suffix, Matmul& matmul) {
  static const RE2 kNames(R"((Float8_[a-z0-9]+)_(Float8_[a-z0-9]+)_(\w+))");
  static const RE2 kCurrent(
      R"(_a_\w+_as_Float_bs_Float_ast_([01])_bst_([01])_dscale_([01])_fast_([01])_bias_(\w+))");
  static const RE2 kBefore215(R"(_rw_([01])_bias_(\w+))");
  std::array<std::string, 3> names;
  std::string bias = "None";
  int row_wise = 0;
  int b_row_wise = 0;
  int scaled_d = 0;
  int fast = 0;
  if (!RE2::FullMatch(types, kNames, names.data(), &names[1], &names[2]) ||
      !(suffix.empty() || RE2::FullMatch(suffix, kBefore215, &row_wise, &bias) ||
        (RE2::FullMatch(suffix, kCurrent, &row_wise, &b_row_wise, &scaled_d, &fast, &bias) &&
         row_wise == b_row_wise))) {
    return Invalid("it cannot be tuned: it is not fp8 with tensor-wise or row-wise f32 scales");
  }
  const std::array matrices = {matmul.mutable_a(), matmul.mutable_b(), matmul.mutable_d()};
  for (size_t i = 0; i < matrices.size(); ++i) {
    ASSIGN_OR_RETURN(const v1::DataType type, TypeNamed(names.at(i)));
    matrices.at(i)->set_type(type);
    matrices.at(i)->set_scaled(i < 2 || scaled_d != 0);
  }
  if (bias != "None") {
    ASSIGN_OR_RETURN(const v1::DataType type, TypeNamed(bias));
    matmul.set_bias_type(type);
    matmul.set_epilogue(Matmul::BIAS);
  }
  matmul.mutable_c()->set_type(ScaledCType(matmul.d().type(), matmul.bias_type()));
  matmul.mutable_c()->set_leading_dimension(matmul.d().leading_dimension());
  matmul.set_row_wise_scales(row_wise != 0);
  matmul.set_fast_accumulation(fast != 0);
  return absl::OkStatus();
}

absl::Status ReadEpilogue(const std::string& suffix, Matmul& matmul) {
  static const RE2 kEnding("(?:_act_(RELU|GELU))?(_bias_None)?");
  std::string activation;
  std::string no_bias;
  if (!RE2::FullMatch(suffix, kEnding, &activation, &no_bias))
    return Invalid("it cannot be tuned: its key ends in ", Quoted(suffix));
  const bool bias = no_bias.empty();
  matmul.set_accumulate(!bias);
  matmul.set_epilogue(activation == "RELU"   ? (bias ? Matmul::BIAS_RELU : Matmul::RELU)
                      : activation == "GELU" ? (bias ? Matmul::BIAS_GELU : Matmul::GELU)
                                             : (bias ? Matmul::BIAS : Matmul::NONE));
  return absl::OkStatus();
}

// A key holds the tensor's own stride even where there is one line, and PyTorch then gives cuBLAS
// the packed one.
void PackSingleLines(Matmul& matmul) {
  if (matmul.n() == 1) {
    matmul.mutable_d()->clear_leading_dimension();
    if (matmul.has_c()) matmul.mutable_c()->clear_leading_dimension();
  }
  if ((matmul.a().transpose() ? matmul.m() : matmul.k()) == 1)
    matmul.mutable_a()->clear_leading_dimension();
  if ((matmul.b().transpose() ? matmul.k() : matmul.n()) == 1)
    matmul.mutable_b()->clear_leading_dimension();
}

std::string KernelName(const v1::AlgorithmProto& algorithm) {
  std::string name = absl::StrCat("Gemm_Cublaslt_id_", algorithm.algo_id());
  for (const auto& [label, knob] : {std::pair("tile", kLtTile),
                                    {"stages", kLtStages},
                                    {"splitk", kLtSplitK},
                                    {"red", kLtReduction},
                                    {"swizzle", kLtSwizzle},
                                    {"custom", kLtCustomOption},
                                    {"inner", kLtInnerShape},
                                    {"cluster", kLtClusterShape}}) {
    absl::StrAppend(&name, "_", label, "_", KnobOr(algorithm, knob, knob == kLtSplitK ? 1 : 0));
  }
  return name;
}

}  // namespace

absl::StatusOr<Version> Version::Parse(absl::string_view text) {
  static const RE2 kVersion(R"((\d{1,4})\.(\d{1,4})\.(\d{1,4})(?:[a-z+.][\w+.]*)?)");
  Version version;
  if (!RE2::FullMatch(std::string(text), kVersion, &version.major, &version.minor, &version.patch))
    return Invalid("PyTorch's version ", Quoted(text), " is not like 2.16.0");
  if (version < Version{2, 14})
    return Invalid("PyTorch takes cuBLASLt algorithms from 2.14 on, and this is ", Quoted(text));
  return version;
}

std::vector<Call> CallsOf(const Matmul& matmul, Version version) {
  const TypeNames* names = NamesOf(matmul.a().type());
  const EpilogueParts parts = PartsOf(matmul.epilogue());
  const bool column_major =
      std::ranges::all_of(std::array{&matmul.a(), &matmul.b(), &matmul.c(), &matmul.d()},
                          [](const auto* each) { return each->order() == Matmul::COLUMN_MAJOR; });
  if (names == nullptr || parts.aux || parts.bias_gradient || matmul.amax() ||
      matmul.device_scalars() || !column_major ||
      matmul.c().leading_dimension() != matmul.d().leading_dimension() ||
      matmul.c().batch_stride() != matmul.d().batch_stride()) {
    return {};
  }
  if (IsFp8(names->type)) return ScaledCallsOf(matmul, version);
  if (matmul.d().type() != names->type || matmul.compute_type() != DefaultComputeType(names->type))
    return {};

  const std::string type = matmul.allow_tf32() ? "tf32" : names->operation;
  std::vector<Call> calls;
  if (matmul.epilogue() == Matmul::NONE) {
    calls.push_back({KeyOf(matmul, matmul.batch() > 1 ? "GemmStridedBatched" : "Gemm", type),
                     v1::PlainCall::CUBLAS});
  }
  // It adds either a bias or C.
  if (matmul.batch() == 1 && parts.bias != matmul.accumulate()) {
    const std::string suffix =
        absl::StrCat(parts.relu ? "_act_RELU" : "", parts.gelu ? "_act_GELU" : "",
                     parts.bias ? "" : "_bias_None");
    calls.push_back({KeyOf(matmul, "GemmAndBias", type, version >= Version{2, 16} ? suffix : ""),
                     v1::PlainCall::CUBLASLT});
  }
  return calls;
}

absl::StatusOr<Problem> ProblemOfKey(absl::string_view operation, absl::string_view parameters) {
  static const RE2 kOperation(
      R"((Gemm|GemmAndBias|GemmStridedBatched|ScaledGemm)TunableOp_(.+)_[TN]{2})");
  static const RE2 kParameters(R"(([tn])([tn])_(\d+)_(\d+)_(\d+)(?:_B_(\d+))?(_ld_[\d_]*\d)?(.*))");
  static const RE2 kLeading(R"(_ld_(\d+)_(\d+)_(\d+))");
  std::string kind;
  std::string types;
  if (!RE2::FullMatch(std::string(operation), kOperation, &kind, &types))
    return Invalid("it cannot be tuned: its operation is ", Quoted(operation));
  if (absl::StrContains(parameters, '*'))
    return Invalid("it cannot be tuned: a size is a wildcard");
  std::array<char, 2> transposes{};
  std::array<int64_t, 6> sizes{};
  std::string batch;
  // Older keys have no leading dimensions.
  std::string leading;
  std::string suffix;
  int64_t count = 1;
  if (!RE2::FullMatch(std::string(parameters), kParameters, transposes.data(), &transposes[1],
                      sizes.data(), &sizes[1], &sizes[2], &batch, &leading, &suffix) ||
      (!leading.empty() && !RE2::FullMatch(leading, kLeading, &sizes[3], &sizes[4], &sizes[5])) ||
      batch.empty() == (kind == "GemmStridedBatched") ||
      (!batch.empty() && !absl::SimpleAtoi(batch, &count))) {
    return Invalid(Quoted(parameters), " is not like tn_6144_32_4096_ld_4096_4096_6144");
  }

  v1::Problem description;
  Matmul& matmul = *description.mutable_matmul();
  matmul.set_m(sizes[0]);
  matmul.set_n(sizes[1]);
  matmul.set_k(sizes[2]);
  matmul.set_batch(count);
  matmul.mutable_a()->set_transpose(transposes[0] == 't');
  matmul.mutable_b()->set_transpose(transposes[1] == 't');
  matmul.mutable_a()->set_leading_dimension(
      leading.empty() ? sizes.at(matmul.a().transpose() ? 2 : 0) : sizes[3]);
  matmul.mutable_b()->set_leading_dimension(
      leading.empty() ? sizes.at(matmul.b().transpose() ? 1 : 2) : sizes[4]);
  matmul.mutable_d()->set_leading_dimension(sizes.at(leading.empty() ? 0 : 5));
  if (kind == "ScaledGemm") {
    RETURN_IF_ERROR(ReadScaled(types, suffix, matmul));
    return Problem::Create(description);
  }
  ASSIGN_OR_RETURN(const v1::DataType type, TypeNamed(types));
  matmul.mutable_a()->set_type(type);
  matmul.set_allow_tf32(types == "tf32");
  if (kind == "GemmAndBias") {
    RETURN_IF_ERROR(ReadEpilogue(suffix, matmul));
    return Problem::Create(description);
  }
  if (!suffix.empty()) return Invalid("it cannot be tuned: its key ends in ", Quoted(suffix));
  PackSingleLines(matmul);
  return Problem::Create(description);
}

std::vector<Problem> OtherCallsOf(const Problem& problem) {
  const Matmul& own = problem.matmul();
  std::vector<Problem> others;
  std::set<std::string> keys = {problem.key()};
  const auto add = [&](const auto& change) {
    v1::Problem description = problem.proto();
    change(*description.mutable_matmul());
    absl::StatusOr<Problem> other = Problem::Create(description);
    if (other.ok() && keys.insert(other->key()).second) others.push_back(*std::move(other));
  };
  const auto add_form = [&](Matmul::Epilogue epilogue, bool accumulate) {
    add([&](Matmul& other) {
      other.set_epilogue(epilogue);
      other.set_accumulate(accumulate);
    });
  };
  if (IsFp8(own.a().type())) return others;
  for (const Call& call : CallsOf(own, kNewestKnown)) {
    if (call.route == v1::PlainCall::CUBLAS) {
      add_form(Matmul::NONE, !own.accumulate());
      continue;
    }
    for (const auto epilogue : {Matmul::BIAS, Matmul::BIAS_RELU, Matmul::BIAS_GELU})
      add_form(epilogue, false);
    add_form(Matmul::NONE, true);
  }
  add([](Matmul& other) { other.mutable_a()->set_batch_stride(0); });
  add([](Matmul& other) { other.mutable_b()->set_batch_stride(0); });
  // It is valid for f16 alone.
  add([](Matmul& other) {
    other.set_compute_type(v1::F16);
    other.clear_scale_type();
  });
  return others;
}

std::string ResultsFile(const v1::OfferList& offers, Version version) {
  const v1::Device& device = offers.device();
  std::array<int, 3> lt{};
  RE2::FullMatch(device.libraries(0).version(), R"((\d{1,4})\.(\d{1,4})\.(\d{1,4}))", lt.data(),
                 &lt[1], &lt[2]);
  std::string text = absl::StrFormat(
      "Validator,PT_VERSION,%d.%d.%d\nValidator,CUBLASLT_VERSION,%d\n"
      "Validator,CUDA_DEVICE,%d.%d:%s\n",
      version.major, version.minor, version.patch, lt[0] * 10000 + lt[1] * 100 + lt[2],
      device.compute_capability() / 10, device.compute_capability() % 10, device.name());
  for (const v1::Offer& offer : offers.offers()) {
    if (!offer.has_algorithm()) continue;
    // PyTorch's times are in milliseconds.
    absl::StrAppend(&text, offer.tunableop_key(), ",", KernelName(offer.algorithm()), ",",
                    offer.time_us() / 1000, "\n");
  }
  return text;
}

}  // namespace autotune::torch
