// The span search's functions that are built once, rather than per instruction set.
#pragma once

#include "spans/cuda_block.h"

namespace pyqa {

// For lengths that are checked on the host and then used elsewhere.
inline void check_span_lengths(In lengths, Index rows, Index width) {
  spans::checked_longest(lengths, rows, width);
}

// Runs the CUDA kernel's logic on CPU arrays, so that it can be tested with no GPU.
inline void best_spans_cuda_on_host(In start_logits, In end_logits, In lengths, Index max_length,
                                    Out starts, Out ends, Out scores) {
  require(start_logits.device == Array::cpu, "start_logits", "must be on the CPU");
  const auto solve = [](const auto& problem) {
    const spans::BlockSearch block(problem);
    // As scores these bytes are huge, so a read of anything unwritten changes the result.
    std::vector<char> workspace(block.workspace_bytes(), 0x7f);
    for (Index row = 0; row < problem.rows; ++row) block.search(row, workspace.data());
  };
  spans::with_problem(start_logits, end_logits, lengths, max_length, starts, ends, scores, solve);
}

#ifdef PYQA_WITH_CUDA
// Queues the search on `stream`, a cudaStream_t of the arrays' device.
void best_spans_cuda(std::uintptr_t stream, In start_logits, In end_logits, In lengths,
                     Index max_length, Out starts, Out ends, Out scores);
#define PYQA_SPAN_CUDA_FUNCTIONS(F) F(best_spans_cuda)
#else
#define PYQA_SPAN_CUDA_FUNCTIONS(F)
#endif

#define PYQA_SPAN_FUNCTIONS(F) \
  F(check_span_lengths) F(best_spans_cuda_on_host) PYQA_SPAN_CUDA_FUNCTIONS(F)

}  // namespace pyqa
