// The real cuDNN, deviceless. cuDNN accepts wrong strides and repeated UIDs in silence, so these
// tests read them back from the plan.
#include "autotune/cudnn/graph.h"

#include <nlohmann/json.hpp>

#include "autotune/cudnn/engine.h"
#include "autotune/cudnn/operation.h"
#include "tests/support/candidates.h"

namespace autotune::cudnn {
namespace {

Site DescribedH100() { return DescribedGpu{Contents(SourcePath("devices/h100_cudnn.json"))}; }

nlohmann::json PlanJson(const Problem& problem, const v1::AlgorithmProto& algorithm) {
  const Graph graph = Must(Graph::Create(problem.convolution(), DescribedH100()));
  return nlohmann::json::parse(Must(Must(MakePlan(graph, algorithm)).GetText(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION)));
}

TEST(Dump, Dump) {
  for (const char* f : {"direction=dgrad", "side_scale=2 result_scale=0.5 activation=relu", "dtype=s8 vector_width=4 activation=relu"}) {
  const Problem p = ProblemOf(std::string("n=2 c=32 k=64 h=12 w=10 r=3 s=2 pad=1 dtype=f16 ") + f);
  std::cout << PlanJson(p, ListAll(*Must(OpenOperation(p.convolution(), {DescribedH100()})), {v1::EFFORT_QUICK}).at(0).algorithm()) << "\n";
  }
}

}  // namespace
}  // namespace autotune::cudnn
