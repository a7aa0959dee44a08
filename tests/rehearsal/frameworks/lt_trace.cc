#include "tests/rehearsal/frameworks/lt_trace.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "tests/rehearsal/elements.h"

namespace rehearsal {
namespace {

using Names = std::map<int64_t, const char*>;

const char* NameOf(cudaDataType_t type) {
  static const Names kTypes = {
      {CUDA_R_16F, "R_16F"}, {CUDA_R_16BF, "R_16BF"}, {CUDA_R_32F, "R_32F"}};
  return kTypes.contains(type) ? kTypes.at(type) : "?";
}

void Write(std::ostream& log, const char* name, const LtMatrix& matrix) {
  log << ' ' << name << "desc=[type=" << NameOf(matrix.type) << " rows=" << matrix.rows
      << " cols=" << matrix.columns << " ld=" << matrix.ld
      << (matrix.row_major ? " order=ORDER_ROW]" : "]");
}

// A knob that has its default is left out.
void Write(std::ostream& log, const cublasLtMatmulAlgo_t& algo) {
  static const Names kTiles = {
#include "autotune/names/CUBLASLT_MATMUL_TILE.inc"
  };
  static const Names kStages = {
#include "autotune/names/CUBLASLT_MATMUL_STAGES.inc"
  };
  static const Names kClusters = {
#include "autotune/names/CUBLASLT_CLUSTER_SHAPE.inc"
  };
  const auto get = cublasLtMatmulAlgoConfigGetAttribute;
  log << " algo=[algoId=" << LtAttribute<int32_t>(get, &algo, CUBLASLT_ALGO_CONFIG_ID);
  if (const auto tile = LtAttribute<uint32_t>(get, &algo, CUBLASLT_ALGO_CONFIG_TILE_ID)) {
    log << " tile=MATMUL_TILE_" << kTiles.at(tile);
  }
  if (const auto stages = LtAttribute<uint32_t>(get, &algo, CUBLASLT_ALGO_CONFIG_STAGES_ID)) {
    log << " stages=MATMUL_STAGES_" << kStages.at(stages);
  }
  if (const auto splits = LtAttribute<int32_t>(get, &algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM);
      splits != 1) {
    log << " numSplitsK=" << splits;
  }
  if (const auto option = LtAttribute<uint32_t>(get, &algo, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION)) {
    log << " customOption=" << option;
  }
  if (const auto shape = LtAttribute<uint16_t>(get, &algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID)) {
    log << " clusterShape=CLUSTER_SHAPE_" << kClusters.at(shape);
  }
  log << ']';
}

}  // namespace

void Trace(const LtMatmul& matmul, const cublasLtMatmulAlgo_t& algo, const void* beta) {
  const char* level = std::getenv("CUBLASLT_LOG_LEVEL");
  const char* path = std::getenv("CUBLASLT_LOG_FILE");
  if (level == nullptr || path == nullptr || level[0] < '2') return;
  std::ofstream log(path, std::ios::app);
  log << "[rehearsal][cublasLt][" << getpid() << "][Trace][cublasLtMatmul]";
  Write(log, "A", matmul.a);
  Write(log, "B", matmul.b);
  Write(log, "C", matmul.c);
  Write(log, "D", matmul.d);
  log << " computeDesc=[computeType="
      << (matmul.compute == CUBLAS_COMPUTE_32F ? "COMPUTE_32F" : "?")
      << " scaleType=" << NameOf(matmul.scale_type) << (matmul.transpose_a ? " transa=OP_T" : "")
      << (matmul.transpose_b ? " transb=OP_T" : "") << ']';
  Write(log, algo);
  log << " beta=" << Load(beta, 0, matmul.scale_type) << '\n';
}

}  // namespace rehearsal
