// The CUDA runtime's calls for capturing a stream's launches in a graph, and for running that.
#include <memory>

#include "tests/rehearsal/card.h"

// NOLINTBEGIN(readability-identifier-naming): the runtime's names.
struct CUgraph_st {
  std::vector<rehearsal::Launch> launches;
};
struct CUgraphExec_st {
  std::vector<rehearsal::Launch> launches;
};
// NOLINTEND(readability-identifier-naming)

using rehearsal::Card;
using rehearsal::Refuse;

namespace {

template <typename Graph>
cudaError_t DestroyGraph(Graph* graph) {
  if (Card::Access()->graphs.erase(graph) == 0)
    return Refuse(cudaErrorInvalidValue, "destroying a graph that does not exist");
  delete graph;
  return cudaSuccess;
}

// A graph keeps the addresses that were captured.
bool StillInMemory(const rehearsal::Memory& memory, const rehearsal::Launch& launch) {
  return memory.Holds(launch.effect.output) && memory.Holds(launch.effect.touched.at(0)) &&
         (launch.workspace.bytes == 0 || memory.Holds(launch.workspace));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-runtime-int)
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const Card::Access card;
  if (card->Health() != cudaSuccess) return card->Health();
  if (card->capture || !card->streams.contains(stream))
    return Refuse(cudaErrorStreamCaptureUnsupported, "a second capture, or one without a stream");
  card->capture = {stream, std::this_thread::get_id(), mode == cudaStreamCaptureModeGlobal};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Card::Access card;
  *graph = nullptr;
  if (!card->capture || card->capture->stream != stream)
    return Refuse(cudaErrorIllegalState, "the end of a capture that has not begun");
  rehearsal::Capture capture = *std::exchange(card->capture, std::nullopt);
  if (capture.invalidated) return cudaErrorStreamCaptureInvalidated;
  card->graphs.insert(*graph = new CUgraph_st{std::move(capture.launches)});
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const Card::Access card;
  *status = !card->capture || card->capture->stream != stream ? cudaStreamCaptureStatusNone
            : card->capture->invalidated                      ? cudaStreamCaptureStatusInvalidated
                                                              : cudaStreamCaptureStatusActive;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, Card::capture_mode);
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  *count = graph->launches.size();
  return nodes == nullptr ? cudaSuccess : Refuse(cudaErrorNotSupported, "a graph's nodes");
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  const Card::Access card;
  if (!card->graphs.contains(graph))
    return Refuse(cudaErrorInvalidValue, "instantiating a graph that does not exist");
  card->graphs.insert(*executable = new CUgraphExec_st{graph->launches});
  return card->Health();
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  const Card::Access card;
  if (!card->graphs.contains(executable))
    return Refuse(cudaErrorInvalidValue, "uploading a graph that does not exist");
  return card->Use(stream);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Card::Access card;
  if (!card->graphs.contains(executable))
    return Refuse(cudaErrorInvalidValue, "launching a graph that does not exist");
  for (rehearsal::Launch launch : executable->launches) {
    if (!StillInMemory(card->memory, launch))
      return Refuse(cudaErrorIllegalAddress, "a graph whose memory has been freed");
    launch.stream = stream;
    if (const cudaError_t error = card->Run(std::move(launch), true); error != cudaSuccess)
      return error;
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return DestroyGraph(graph); }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return DestroyGraph(executable); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-runtime-int)
