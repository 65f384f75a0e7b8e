// Launches the span search on a GPU: one kernel, one block per row.
#include <cuda_runtime.h>

#include "spans/bindable.h"

namespace pyqa {
namespace {

using namespace spans;

constexpr Index max_shared_bytes = 48 * 1024;  // what every GPU grants without opting in
constexpr Index max_blocks = 1 << 20;
constexpr Index max_blocks_in_global_memory = 512;  // enough to fill a GPU

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Otherwise the next launch would report it again.
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : device_(device) {
    check(cudaGetDevice(&previous_));
    if (previous_ != device_) check(cudaSetDevice(device_));
  }
  ~DeviceGuard() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

 private:
  int device_, previous_;
};

template <class Score>
__global__ void __launch_bounds__(max_block_threads, 1)
    best_spans_kernel(const BlockSearch<Score> block, char* global_workspace, Index block_bytes) {
  extern __shared__ double shared_workspace[];
  void* workspace = shared_workspace;
  if (global_workspace) workspace = global_workspace + blockIdx.x * block_bytes;
  for (Index row = blockIdx.x; row < block.problem.rows; row += gridDim.x) {
    block.search(row, workspace);
  }
}

template <class Score>
void launch(const Problem<Score>& problem, cudaStream_t stream) {
  const BlockSearch<Score> block(problem);
  const Index bytes = block.workspace_bytes();
  const bool fits_shared = bytes <= max_shared_bytes;
  const Index blocks = lesser(problem.rows, fits_shared ? max_blocks : max_blocks_in_global_memory);

  // Allocation in stream order makes the host wait for nothing, and a CUDA graph can capture it.
  char* workspace = nullptr;
  if (!fits_shared) check(cudaMallocAsync(&workspace, blocks * bytes, stream));
  best_spans_kernel<<<blocks, block.threads, fits_shared ? bytes : 0, stream>>>(block, workspace,
                                                                                bytes);
  const cudaError_t status = cudaGetLastError();
  if (workspace) check(cudaFreeAsync(workspace, stream));
  check(status);
}

}  // namespace

void best_spans_cuda(std::uintptr_t stream, In start_logits, In end_logits, In lengths,
                     Index max_length, Out starts, Out ends, Out scores) {
  require(start_logits.device != Array::cpu, "start_logits", "must be on a CUDA device");
  const auto solve = [&](const auto& problem) {
    const DeviceGuard guard(start_logits.device);
    launch(problem, reinterpret_cast<cudaStream_t>(stream));
  };
  with_problem(start_logits, end_logits, lengths, max_length, starts, ends, scores, solve);
}

}  // namespace pyqa
