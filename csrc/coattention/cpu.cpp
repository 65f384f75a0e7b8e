// Coattention, one example at a time. Its affinities stay in the thread's scratch memory, and
// are recomputed going back.
#include "common/multiply.h"
#include "common/ops.h"
#include "common/softmax.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index block = 72;

// The context or the question. `keys` is `values` when there are no separate keys.
template <class T>
struct Side {
  Rows<T> values, keys;
  bool has_own_keys;

  Side of(Index row, const Sequences& sequences) const {
    return {sequences.of(row, values), sequences.of(row, keys), has_own_keys};
  }

  void zero_from(Index first, Index steps) const {
    zero_rows(values, first, steps);
    if (has_own_keys) zero_rows(keys, first, steps);
  }
};

const Array& values_of(InList side) {
  require(side.size() == 1 || side.size() == 2, "a side", "must be its values and maybe its keys");
  return side.front();
}

template <class T>
struct Coattention {
  Coattention(InList context, InList question, In context_lengths, In question_lengths,
              In summaries)
      : contexts(context_lengths, "context_lengths", values_of(context).shape[0],
                 values_of(context).shape[1]),
        questions(question_lengths, "question_lengths", contexts.batch,
                  values_of(question).shape[1]),
        width(context.front().shape[2]),
        key_width(context.back().shape[2]),
        context(checked_side(context, contexts, "context")),
        question(checked_side(question, questions, "question")),
        summaries(questions.checked<T>(summaries, "summaries", width)) {}

  Side<T> checked_side(InList side, const Sequences& sequences, const char* name) const {
    return {sequences.checked<T>(values_of(side), name, width),
            sequences.checked<T>(side.back(), name, key_width), side.size() == 2};
  }

  const Sequences contexts, questions;
  const Index width, key_width;
  const Side<T> context, question;
  const Rows<T> summaries;
};

// One row of the batch, with both softmaxes of its n by m affinities.
template <class T>
struct Example {
  Example(const Coattention<T>& all, Index row)
      : n(all.contexts.length_beside(all.questions, row)),
        m(all.questions.length_beside(all.contexts, row)),
        context(all.context.of(row, all.contexts)),
        question(all.question.of(row, all.questions)),
        summaries(all.questions.of(row, all.summaries)),
        over_question(n, m),
        over_context(n, m) {
    const Index key_width = all.key_width;
    Right<T> question_keys(key_width, m);
    question_keys.pack_transposed(question.keys, m, key_width);
    const Stager<T> stage(block, key_width);
    const Tile<float> affinity(n, m), copy(block, m);
    for_blocks(n, block, [&](Index first, Index size) {
      multiply<T>(stage(context.keys.from(first), size), question_keys, {size, m, key_width},
                  affinity.from(first));
      copy_rows(copy, affinity.from(first), size, padded(m));
      for (Index at = 0; at < size; ++at) softmax_row<T>(copy[at], m, 1, over_question[first + at]);
    });
    softmax_columns<T>(affinity, n, m, over_context);
  }

  const Index n, m;
  const Side<T> context, question;
  const Rows<T> summaries;
  const Tile<T> over_question, over_context;
};

template <class T>
void forward_row(const Coattention<T>& all, Index row, Rows<T> attended, Rows<T> coattended) {
  const FlushDenormals flush;
  const Example<T> example(all, row);
  const Index n = example.n, m = example.m, width = all.width;
  zero_rows(attended, n, all.contexts.steps);
  zero_rows(coattended, n, all.contexts.steps);
  zero_rows(example.summaries, m, all.questions.steps);

  ProductSum<T> summaries(m, width, block);
  for_blocks(n, block, [&](Index first, Index size) {
    summaries.add(example.over_context.from(first), example.context.values.from(first), size);
  });
  copy_rows(example.summaries, summaries.sum(), m, width);

  Right<T> values(m, width);
  for (const auto& pair :
       {std::pair{example.question.values, attended}, std::pair{example.summaries, coattended}}) {
    values.pack(pair.first, m, width);
    for_blocks(n, block, [&](Index first, Index size) {
      multiply_into<T>(example.over_question.from(first), values, {size, width, m},
                       pair.second.from(first));
    });
  }
}

template <class T>
void backward_row(const Coattention<T>& all, Index row, Rows<T> grad_attended,
                  Rows<T> grad_coattended, Side<T> grad_context, Side<T> grad_question) {
  const FlushDenormals flush;
  const Example<T> example(all, row);
  const Index n = example.n, m = example.m, width = all.width, key_width = all.key_width;
  grad_context.zero_from(n, all.contexts.steps);
  grad_question.zero_from(m, all.questions.steps);

  // Through the softmax over the question, from each result to the values that it averages.
  const Stager<T> stage(block, width);
  const Tile<float> grad_weights(n, m), grad_affinity(n, m);
  Right<T> transposed(width, m);
  ProductSum<T> grad_values(m, width, block), grad_summaries(m, width, block);
  const auto back_from = [&](Rows<T> grad_result, Rows<T> values, ProductSum<T>& sum, bool adds) {
    transposed.pack_transposed(values, m, width);
    for_blocks(n, block, [&](Index first, Index size) {
      const Rows<float> result = grad_weights.from(first);
      sum.add(example.over_question.from(first), grad_result.from(first), size);
      multiply<T>(stage(grad_result.from(first), size), transposed, {size, m, width}, result,
                  adds ? result : Rows<float>{});
    });
  };
  back_from(grad_attended, example.question.values, grad_values, false);
  back_from(grad_coattended, example.summaries, grad_summaries, true);
  for (Index at = 0; at < n; ++at) {
    softmax_row_gradient(example.over_question[at], grad_weights[at], m, 1, grad_affinity[at]);
  }

  // Through the softmax over the context.
  transposed.pack_transposed(grad_summaries.sum(), m, width);
  for_blocks(n, block, [&](Index first, Index size) {
    multiply<T>(stage(example.context.values.from(first), size), transposed, {size, m, width},
                grad_weights.from(first));
  });
  add_softmax_columns_gradient(example.over_context, grad_weights, n, m, grad_affinity);

  // Into the context's values, and into both sides' keys.
  Right<T> summaries(m, width), question_keys(m, key_width);
  summaries.pack(grad_summaries.sum(), m, width);
  question_keys.pack(example.question.keys, m, key_width);
  ProductSum<T> grad_question_keys(m, key_width, block);
  const Tile<T> grad_scores(block, m);
  const Tile<float> of_values(block, width);
  for_blocks(n, block, [&](Index first, Index size) {
    stage_rows(grad_scores, grad_affinity.from(first), size, m);
    grad_question_keys.add(grad_scores, example.context.keys.from(first), size);
    const Rows<T> weights = example.over_context.from(first);
    Rows<float> so_far;
    if (grad_context.has_own_keys) {
      multiply_into<T>(weights, summaries, {size, width, m}, grad_context.values.from(first));
    } else {
      multiply<T>(weights, summaries, {size, width, m}, so_far = of_values);
    }
    multiply_into<T>(grad_scores, question_keys, {size, key_width, m},
                     grad_context.keys.from(first), so_far);
  });
  if (grad_question.has_own_keys) {
    copy_rows(grad_question.keys, grad_question_keys.sum(), m, key_width);
  } else {
    add_rows(grad_values.sum(), grad_question_keys.sum(), m, width);
  }
  copy_rows(grad_question.values, grad_values.sum(), m, width);
}

}  // namespace

void coattention_forward(int threads, InList context, InList question, In context_lengths,
                         In question_lengths, Out attended, Out coattended, Out summaries) {
  with_element_type(summaries.dtype, [&](auto element) {
    using T = decltype(element);
    const Coattention<T> all(context, question, context_lengths, question_lengths, summaries);
    const Sequences& contexts = all.contexts;
    const Rows<T> first = contexts.checked<T>(attended, "attended", all.width);
    const Rows<T> second = contexts.checked<T>(coattended, "coattended", all.width);
    parallel_for(contexts.batch, threads, [&](Index row) {
      forward_row(all, row, contexts.of(row, first), contexts.of(row, second));
    });
  });
}

void coattention_backward(int threads, InList context, InList question, In context_lengths,
                          In question_lengths, In summaries, In grad_attended, In grad_coattended,
                          OutList grad_context, OutList grad_question) {
  with_element_type(summaries.dtype, [&](auto element) {
    using T = decltype(element);
    const Coattention<T> all(context, question, context_lengths, question_lengths, summaries);
    const Sequences &contexts = all.contexts, &questions = all.questions;
    const Rows<T> first = contexts.checked<T>(grad_attended, "grad_attended", all.width);
    const Rows<T> second = contexts.checked<T>(grad_coattended, "grad_coattended", all.width);
    const Side<T> of_context = all.checked_side(grad_context, contexts, "grad_context");
    const Side<T> of_question = all.checked_side(grad_question, questions, "grad_question");
    parallel_for(contexts.batch, threads, [&](Index row) {
      backward_row(all, row, contexts.of(row, first), contexts.of(row, second),
                   of_context.of(row, contexts), of_question.of(row, questions));
    });
  });
}

}  // namespace pyqa::PYQA_ISA
