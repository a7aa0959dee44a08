// A matmul call as the descriptors that XLA hands cuBLASLt. A position in the heuristic list holds
// only for those: no transposes, an order on each matrix, and a column-major D.
#include "autotune/operations/matmul/matmul.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "autotune/base/text.h"
#include "autotune/frameworks/xla/translate.h"
#include "autotune/problem/data_type.h"
#include "autotune/problem/limits.h"

namespace autotune::xla {
namespace {

using Dimensions = std::vector<int64_t>;

struct Collapsed {
  int64_t batch, rows, columns;
  v1::Matmul::Matrix matrix;

  void Transpose() {
    std::swap(rows, columns);
    matrix.set_order(matrix.order() == v1::Matmul::ROW_MAJOR ? v1::Matmul::COLUMN_MAJOR
                                                             : v1::Matmul::ROW_MAJOR);
  }
};

// `groups` are the batch, row and column dimensions. Each must lie together in memory.
absl::StatusOr<Collapsed> Collapse(const Shape& shape, const std::array<Dimensions, 3>& groups) {
  std::array<int64_t, 3> sizes = {1, 1, 1};
  std::vector<int> order;
  for (auto next = shape.minor_to_major.begin(); next != shape.minor_to_major.end();) {
    const auto* group = std::ranges::find_if(groups, [&](const Dimensions& dims) {
      return !dims.empty() && std::ssize(dims) <= shape.minor_to_major.end() - next &&
             std::equal(dims.rbegin(), dims.rend(), next);
    });
    if (group == groups.end())
      return CannotTune("the layout of ", shape.ToString(), " is no matrix's");
    order.push_back(static_cast<int>(group - groups.begin()));
    for (const int64_t dim : *group) {
      RETURN_IF_ERROR(CheckSize("a dimension", shape.sizes[dim]));
      ASSIGN_OR_RETURN(sizes[order.back()],
                       CheckedProduct("a matrix", {sizes[order.back()], shape.sizes[dim]}));
    }
    next += std::ssize(*group);
  }
  for (const int group : {2, 1, 0}) {
    if (groups[group].empty()) order.push_back(group);
  }
  RETURN_IF_ERROR(CheckedProduct("a matrix", sizes).status());
  if (order.size() != 3) return Invalid("the dot's dimensions do not fit ", shape.ToString());
  if (order[0] == 0) return CannotTune("the batch varies fastest in ", shape.ToString());

  std::array<int64_t, 3> strides{};
  strides[order[0]] = 1;
  strides[order[1]] = sizes[order[0]];
  strides[order[2]] = sizes[order[0]] * sizes[order[1]];
  Collapsed result{sizes[0], sizes[1], sizes[2]};
  ASSIGN_OR_RETURN(const v1::DataType type, TypeOf(shape));
  result.matrix.set_type(type);
  result.matrix.set_order(order[0] == 2 ? v1::Matmul::ROW_MAJOR : v1::Matmul::COLUMN_MAJOR);
  result.matrix.set_leading_dimension(strides[order[0] == 2 ? 1 : 2]);
  result.matrix.set_batch_stride(sizes[0] == 1 ? 0 : strides[0]);
  return result;
}

Dimensions Range(size_t first, size_t count) {
  Dimensions dims(count);
  std::iota(dims.begin(), dims.end(), first);
  return dims;
}

Dimensions FreeDimensions(const Shape& shape, const Dimensions& batch,
                          const Dimensions& contracting) {
  Dimensions dims = Range(0, shape.sizes.size());
  std::erase_if(dims, [&](int64_t dim) {
    return std::ranges::count(batch, dim) + std::ranges::count(contracting, dim) > 0;
  });
  return dims;
}

absl::Status ReadPrecision(const Config& config, v1::Matmul& matmul) {
  const auto any = [&](const char* name, const char* number) {
    return std::ranges::any_of(config.operand_precision,
                               [&](const std::string& p) { return p == name || p == number; });
  };
  const v1::DataType input = matmul.a().type();
  const std::string& algorithm = config.precision_algorithm;
  if (algorithm == "ALG_UNSET" || algorithm == "0") {
    matmul.set_allow_tf32(!any("HIGHEST", "2") && input == matmul.d().type());
    matmul.set_fast_accumulation(IsFp8(input) && !any("HIGHEST", "2") && !any("HIGH", "1"));
    return absl::OkStatus();
  }
  matmul.set_allow_tf32(algorithm == "ALG_DOT_TF32_TF32_F32");
  matmul.set_fast_accumulation(algorithm == "ALG_DOT_ANY_F8_ANY_F8_F32_FAST_ACCUM");
  if (algorithm == "ALG_DOT_F16_F16_F16") matmul.set_compute_type(v1::F16);
  static const std::map<std::string, v1::DataType> kInputs = {
      {"ALG_DOT_ANY_F8_ANY_F8_F32", v1::F8E4M3},
      {"ALG_DOT_ANY_F8_ANY_F8_F32_FAST_ACCUM", v1::F8E4M3},
      {"ALG_DOT_F16_F16_F16", v1::F16},
      {"ALG_DOT_F16_F16_F32", v1::F16},
      {"ALG_DOT_BF16_BF16_F32", v1::BF16},
      {"ALG_DOT_TF32_TF32_F32", v1::F32},
      {"ALG_DOT_F32_F32_F32", v1::F32},
      {"ALG_DOT_F64_F64_F64", v1::F64}};
  if (kInputs.contains(algorithm) && kInputs.at(algorithm) == (IsFp8(input) ? v1::F8E4M3 : input))
    return absl::OkStatus();
  return CannotTune("it runs ", TypeName(input), " as ", Quoted(algorithm));
}

bool IsScale(const Shape& shape) {
  return shape.type == "f32" && std::ranges::count(shape.sizes, 1) == std::ssize(shape.sizes);
}

// The operands are A, B, C if beta is not 0, and then the bias. An fp8 call has two to four scales
// among them, by the version of XLA.
absl::Status ReadEpilogue(const Call& call, const Config& config, v1::Matmul& matmul) {
  // In XLA's order.
  constexpr std::array<absl::string_view, 8> kNames = {
      "DEFAULT", "BIAS", "RELU", "BIAS_RELU", "GELU", "GELU_AUX", "BIAS_GELU", "BIAS_GELU_AUX"};
  size_t index = std::ranges::find(kNames, config.epilogue) - kNames.begin();
  if (config.epilogue.size() == 1) index = config.epilogue[0] - '0';
  if (index >= kNames.size()) return CannotTune("its epilogue is ", Quoted(config.epilogue));
  v1::Matmul::Epilogue epilogue = v1::Matmul::NONE;
  if (index > 0 && !v1::Matmul::Epilogue_Parse(std::string(kNames[index]), &epilogue))
    return CannotTune("its epilogue is ", Quoted(config.epilogue));
  matmul.set_epilogue(epilogue);
  if (!PartsOf(epilogue).bias) return absl::OkStatus();
  size_t bias = 2 + (matmul.accumulate() ? 1 : 0) + (matmul.a().scaled() ? 2 : 0);
  while (matmul.a().scaled() && bias < call.operands.size() && IsScale(call.operands[bias])) ++bias;
  if (bias >= call.operands.size()) return Invalid("its bias is missing");
  ASSIGN_OR_RETURN(const v1::DataType type, TypeOf(call.operands[bias]));
  matmul.set_bias_type(type);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Problem> MatmulOf(const Call& call, const Config& config) {
  const bool fp8 = call.target == "__cublas$lt$matmul$f8";
  if (call.target == "__cublas$lt$matmul$mx" || config.scale_mode > 1)
    return CannotTune("its types are block-scaled");
  if (!fp8 && call.target != "__cublas$lt$matmul" && call.target != "__cublas$gemm") {
    return CannotTune(Printable(call.target), " is no plain matmul");
  }
  // Older versions have no field for it.
  if (config.amax_output ||
      (fp8 && std::any_of(call.results.begin() + 1, call.results.end(), IsScale)))
    return CannotTune("it has an amax output, the largest value of its result");
  if (config.lhs_contracting.empty() && config.rhs_contracting.empty() &&
      call.Attribute("backend_config").empty()) {
    return Invalid("backend_config, which has the dot's dimensions, is missing");
  }

  const Dimensions lhs_free =
      FreeDimensions(call.operands[0], config.lhs_batch, config.lhs_contracting);
  const Dimensions rhs_free =
      FreeDimensions(call.operands[1], config.rhs_batch, config.rhs_contracting);
  const size_t batch_rank = std::max(config.lhs_batch.size(), config.rhs_batch.size());
  const std::array result_groups = {Range(0, batch_rank), Range(batch_rank, lhs_free.size()),
                                    Range(batch_rank + lhs_free.size(), rhs_free.size())};
  const bool accumulate = config.beta != 0;
  ASSIGN_OR_RETURN(Collapsed a, Collapse(call.operands[0],
                                         {config.lhs_batch, lhs_free, config.lhs_contracting}));
  ASSIGN_OR_RETURN(Collapsed b, Collapse(call.operands[1],
                                         {config.rhs_batch, config.rhs_contracting, rhs_free}));
  ASSIGN_OR_RETURN(Collapsed d, Collapse(call.results[0], result_groups));
  ASSIGN_OR_RETURN(Collapsed c, Collapse(accumulate && call.operands.size() > 2 ? call.operands[2]
                                                                                : call.results[0],
                                         result_groups));
  const auto spans_batch = [&](const Collapsed& x) { return x.batch == 1 || x.batch == d.batch; };
  if (a.columns != b.rows || a.rows != d.rows || b.columns != d.columns || c.rows != d.rows ||
      c.columns != d.columns || !spans_batch(a) || !spans_batch(b) || !spans_batch(c)) {
    return Invalid("its operands' sizes do not give ", call.results[0].ToString());
  }
  if (d.matrix.order() == v1::Matmul::ROW_MAJOR) {
    std::swap(a, b);
    for (Collapsed* matrix : {&a, &b, &c, &d}) matrix->Transpose();
  }
  a.matrix.set_scaled(fp8);
  b.matrix.set_scaled(fp8);
  d.matrix.set_scaled(fp8 && IsFp8(d.matrix.type()));
  // Beside an fp8 result, an unread C takes the bias's type or bf16.
  if (IsFp8(c.matrix.type())) c.matrix.clear_type();

  v1::Problem description;
  description.set_name(call.name);
  v1::Matmul& matmul = *description.mutable_matmul();
  matmul.set_m(d.rows);
  matmul.set_n(d.columns);
  matmul.set_k(a.columns);
  matmul.set_batch(d.batch);
  *matmul.mutable_a() = a.matrix;
  *matmul.mutable_b() = b.matrix;
  *matmul.mutable_c() = c.matrix;
  *matmul.mutable_d() = d.matrix;
  matmul.set_accumulate(accumulate);
  RETURN_IF_ERROR(ReadPrecision(config, matmul));
  RETURN_IF_ERROR(ReadEpilogue(call, config, matmul));
  return Problem::Create(description);
}

}  // namespace autotune::xla
