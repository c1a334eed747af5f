#include "gpu/cuda.hpp"

namespace tessera::detail::device {

void CudaGraph::launch(const CudaContext& gpu, std::vector<void*> addresses,
                       const std::function<void()>& queue) {
  const CudaLane& lane = *gpu.state->lane;
  // The libraries start in that first call, which they could not do inside a capture.
  if (state_ == State::untried) {
    queue();
    state_ = lane.forbids_capture ? State::uncapturable : State::capturable;
    temporary_bytes_ = std::min(lane.main.peak + lane.side.peak, lane.temporary_limit);
    return;
  }
  make_room(gpu, temporary_bytes_);
  if (state_ == State::capturable && (executable_ == nullptr || addresses != addresses_)) {
    addresses_ = std::move(addresses);
    capture(gpu, queue);
  }
  if (state_ == State::uncapturable) return queue();
  check(gpu, cudaGraphLaunch(static_cast<cudaGraphExec_t>(executable_.get()), gpu.stream));
}

void CudaGraph::capture(const CudaContext& gpu, const std::function<void()>& queue) {
  CudaLane& lane = *gpu.state->lane;
  executable_ = nullptr;
  check(gpu, cudaStreamBeginCapture(gpu.stream, cudaStreamCaptureModeThreadLocal));
  lane.is_capturing = true;
  bool is_whole = true;
  try {
    queue();
  } catch (...) {
    // If it was the body's own error, it comes again outside the capture.
    is_whole = false;
  }
  lane.is_capturing = lane.has_forked = false;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t made = nullptr;
  if (cudaStreamEndCapture(gpu.stream, &graph) == cudaSuccess && is_whole && !lane.forbids_capture &&
      cudaGraphInstantiateWithFlags(&made, graph, 0) == cudaSuccess) {
    executable_ = std::shared_ptr<CUgraphExec_st>(
        made, [id = gpu.device](cudaGraphExec_t old) { on_device(id, [&] { cudaGraphExecDestroy(old); }); });
  } else {
    state_ = State::uncapturable;
  }
  if (graph != nullptr) cudaGraphDestroy(graph);
  cudaGetLastError();
}

}  // namespace tessera::detail::device
