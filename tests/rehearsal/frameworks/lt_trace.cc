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
void Write(std::ostream& log, const LtConfig& config) {
  static const Names kTiles = {
#include "autotune/names/CUBLASLT_MATMUL_TILE.inc"
  };
  static const Names kStages = {
#include "autotune/names/CUBLASLT_MATMUL_STAGES.inc"
  };
  static const Names kClusters = {
#include "autotune/names/CUBLASLT_CLUSTER_SHAPE.inc"
  };
  log << " algo=[algoId=" << config.id;
  if (config.tile != 0) log << " tile=MATMUL_TILE_" << kTiles.at(config.tile);
  if (config.stages != 0) log << " stages=MATMUL_STAGES_" << kStages.at(config.stages);
  if (config.splits != 1) log << " numSplitsK=" << config.splits;
  if (config.option != 0) log << " customOption=" << config.option;
  if (config.cluster != 0) log << " clusterShape=CLUSTER_SHAPE_" << kClusters.at(config.cluster);
  log << ']';
}

}  // namespace

void Trace(const LtCall& call, const LtConfig& config) {
  const LtMatmul& matmul = call.matmul;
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
  Write(log, config);
  log << " beta=" << Load(call.beta, 0, matmul.scale_type) << '\n';
}

}  // namespace rehearsal
