// Both masked softmaxes of an affinity matrix.
#include "common/ops.h"
#include "common/softmax.h"

namespace pyqa::PYQA_ISA {
namespace {

// Writes a [steps, stride] matrix that is `source` in its n by m corner and zero elsewhere.
template <class T>
void write_padded(Rows<T> target, Index steps, Rows<float> source, Index n, Index m) {
  for (Index row = 0; row < n; ++row) {
    for_vectors(target.stride, [&](Index at, Index count) {
      const Floats values = at < m ? load(source[row] + at) : Floats{};
      store(target[row] + at, first_lanes(m - at) ? values : Floats{}, count);
    });
  }
  zero_rows(target, n, steps);
}

// Calls run(row, n, m) with each row's lengths.
template <class Run>
void for_rows(int threads, const Sequences& contexts, In question_lengths, Index width,
              const Run& run) {
  const Sequences questions(question_lengths, "question_lengths", contexts.batch, width);
  parallel_for(contexts.batch, threads, [&](Index row) {
    const FlushDenormals flush;
    run(row, contexts.length_beside(questions, row), questions.length_beside(contexts, row));
  });
}

}  // namespace

void coattention_softmax_forward(int threads, In affinity, In context_lengths, In question_lengths,
                                 Out over_question, Out over_context) {
  with_element_type(affinity.dtype, [&](auto element) {
    using T = decltype(element);
    const Index steps = affinity.shape[1], width = affinity.shape[2];
    const Sequences contexts(context_lengths, "context_lengths", affinity.shape[0], steps);
    const Rows<T> scores = contexts.checked<T>(affinity, "affinity", width);
    const Rows<T> along = contexts.checked<T>(over_question, "over_question", width);
    const Rows<T> down = contexts.checked<T>(over_context, "over_context", width);
    for_rows(threads, contexts, question_lengths, width, [&](Index row, Index n, Index m) {
      const Tile<float> weights(n, m);
      stage_rows(weights, contexts.of(row, scores), n, m);
      for (Index at = 0; at < n; ++at) softmax_row<T>(weights[at], m, 1, weights[at]);
      write_padded(contexts.of(row, along), steps, weights, n, m);
      stage_rows(weights, contexts.of(row, scores), n, m);
      softmax_columns<T>(weights, n, m, weights);
      write_padded(contexts.of(row, down), steps, weights, n, m);
    });
  });
}

void coattention_softmax_backward(int threads, In over_question, In over_context,
                                  In grad_over_question, In grad_over_context, In context_lengths,
                                  In question_lengths, Out grad_affinity) {
  with_element_type(over_question.dtype, [&](auto element) {
    using T = decltype(element);
    const Index steps = over_question.shape[1], width = over_question.shape[2];
    const Sequences contexts(context_lengths, "context_lengths", over_question.shape[0], steps);
    const Rows<T> along = contexts.checked<T>(over_question, "over_question", width);
    const Rows<T> down = contexts.checked<T>(over_context, "over_context", width);
    const Rows<T> grad_along = contexts.checked<T>(grad_over_question, "grad_over_question", width);
    const Rows<T> grad_down = contexts.checked<T>(grad_over_context, "grad_over_context", width);
    const Rows<T> result = contexts.checked<T>(grad_affinity, "grad_affinity", width);
    for_rows(threads, contexts, question_lengths, width, [&](Index row, Index n, Index m) {
      const Tile<float> grad_scores(n, m);
      for (Index at = 0; at < n; ++at) {
        softmax_row_gradient(contexts.of(row, along)[at], contexts.of(row, grad_along)[at], m, 1,
                             grad_scores[at]);
      }
      add_softmax_columns_gradient(contexts.of(row, down), contexts.of(row, grad_down), n, m,
                                   grad_scores);
      write_padded(contexts.of(row, result), steps, grad_scores, n, m);
    });
  });
}

}  // namespace pyqa::PYQA_ISA
