// One-way attention. A block of queries' scores lives in the cache, and is recomputed going back.
#include "common/multiply.h"
#include "common/ops.h"
#include "common/softmax.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index forward_block = 48;

// Each block rereads the sums for all keys, so with many keys the blocks are larger.
constexpr Index backward_block(Index keys) { return keys > 512 ? 192 : 96; }

template <class T>
struct Attention {
  Attention(In queries, In keys, In values, In query_lengths, In key_lengths, Index heads,
            float scale)
      : askers(query_lengths, "query_lengths", queries.shape[0], queries.shape[1]),
        targets(key_lengths, "key_lengths", queries.shape[0], keys.shape[1]),
        heads(heads),
        key_width(queries.shape[2] / std::max<Index>(heads, 1)),
        width(values.shape[2] / std::max<Index>(heads, 1)),
        scale(scale),
        queries(askers.checked<T>(queries, "queries", heads * key_width)),
        keys(targets.checked<T>(keys, "keys", heads * key_width)),
        values(targets.checked<T>(values, "values", heads * width)) {
    require(heads > 0, "heads", "must be positive");
    require(scale > 0, "scale", "must be positive");
  }

  // From here on, a row is one head of one sequence.
  Index rows() const { return askers.batch * heads; }
  Index query_count(Index row) const { return askers.length_beside(targets, row / heads); }
  Index key_count(Index row) const { return targets.length_beside(askers, row / heads); }

  Rows<T> of(const Sequences& side, Index row, Rows<T> array) const {
    return side.of(row / heads, array).from(0, row % heads * (array.stride / heads));
  }

  void zero_from(const Sequences& side, Index row, Rows<T> array, Index first) const {
    if (row % heads == 0) zero_rows(of(side, row, array), first, side.steps);
  }

  // Too few rows to occupy the threads are each split into parts of about `grain` queries or more.
  Index parts(int threads, Index grain) const {
    return std::clamp<Index>(threads / std::max<Index>(rows(), 1), 1, 1 + askers.steps / grain);
  }

  const Sequences askers, targets;
  const Index heads, key_width, width;
  const float scale;
  const Rows<T> queries, keys, values;
};

// Gives one row's attention weights, a block of queries at a time.
template <class T>
struct Weights {
  Weights(const Attention<T>& attention, Index row, Index m, Index block)
      : attention(attention),
        row(row),
        m(m),
        keys(attention.key_width, m),
        stage(block, attention.key_width),
        weights(block, m),
        scores(block, m) {
    keys.pack_transposed(attention.of(attention.targets, row, attention.keys), m,
                         attention.key_width);
  }

  void compute(Index first, Index size) {
    const Index key_width = attention.key_width;
    queries = stage(attention.of(attention.askers, row, attention.queries).from(first), size);
    multiply<T>(queries, keys, {size, m, key_width}, scores);
    for (Index at = 0; at < size; ++at) softmax_row<T>(scores[at], m, attention.scale, weights[at]);
  }

  const Attention<T>& attention;
  const Index row, m;
  Right<T> keys;
  const Stager<T> stage;
  Rows<T> queries;
  const Tile<T> weights;
  const Tile<float> scores;
};

template <class T>
void forward_row(const Attention<T>& attention, Index row, Index part, Index parts,
                 Rows<T> outputs) {
  const FlushDenormals flush;
  const Index n = attention.query_count(row), m = attention.key_count(row);
  const Index width = attention.width, start = n * part / parts, end = n * (part + 1) / parts;
  if (part == 0) attention.zero_from(attention.askers, row, outputs, n);
  const Rows<T> output = attention.of(attention.askers, row, outputs);
  if (start == end) return;

  Weights<T> block(attention, row, m, forward_block);
  Right<T> values(m, width);
  values.pack(attention.of(attention.targets, row, attention.values), m, width);

  for_blocks(end - start, forward_block, [&](Index first, Index size) {
    block.compute(start + first, size);
    multiply_into<T>(block.weights, values, {size, width, m}, output.from(start + first));
  });
}

template <class T>
struct Gradients {
  Rows<T> output, queries, keys, values;
};

template <class T, class InTurn>
void backward_row(const Attention<T>& attention, const Gradients<T>& grad, Index row, Index part,
                  Index parts, const InTurn& in_turn) {
  const FlushDenormals flush;
  const Sequences &askers = attention.askers, &targets = attention.targets;
  const Index n = attention.query_count(row), m = attention.key_count(row);
  const Index start = n * part / parts, end = n * (part + 1) / parts, most = backward_block(m);
  const Index width = attention.width, key_width = attention.key_width;
  const Rows<T> grad_queries = attention.of(askers, row, grad.queries);

  Weights<T> block(attention, row, m, most);
  Right<T> keys(m, key_width), values(width, m);
  keys.pack(attention.of(targets, row, attention.keys), m, key_width);
  values.pack_transposed(attention.of(targets, row, attention.values), m, width);
  const Stager<T> stage(most, width);
  const Tile<T> grad_scores(most, m);
  ProductSum<T> key_sum(m, key_width, most), value_sum(m, width, most);
  for_blocks(end - start, most, [&](Index first, Index size) {
    block.compute(start + first, size);
    const Rows<T> grad_results =
        stage(attention.of(askers, row, grad.output).from(start + first), size);
    value_sum.add(block.weights, grad_results, size);
    const Rows<float> grad_weights = block.scores;
    multiply<T>(grad_results, values, {size, m, width}, grad_weights);
    for (Index at = 0; at < size; ++at) {
      softmax_row_gradient(block.weights[at], grad_weights[at], m, attention.scale,
                           grad_scores[at]);
    }
    key_sum.add(grad_scores, block.queries, size);
    multiply_into<T>(grad_scores, keys, {size, key_width, m}, grad_queries.from(start + first));
  });
  in_turn([&] {
    merge_rows(part, attention.of(targets, row, grad.keys), key_sum.sum(), m, key_width);
    merge_rows(part, attention.of(targets, row, grad.values), value_sum.sum(), m, width);
  });
  if (part > 0) return;
  attention.zero_from(askers, row, grad.queries, n);
  attention.zero_from(targets, row, grad.keys, m);
  attention.zero_from(targets, row, grad.values, m);
}

}  // namespace

void attention_forward(int threads, In queries, In keys, In values, In query_lengths,
                       In key_lengths, Index heads, float scale, Out output) {
  with_element_type(queries.dtype, [&](auto element) {
    using T = decltype(element);
    const Attention<T> attention(queries, keys, values, query_lengths, key_lengths, heads, scale);
    const Sequences& askers = attention.askers;
    const Rows<T> results = askers.checked<T>(output, "output", values.shape[2]);
    const Index parts = attention.parts(threads, 64);
    parallel_for(attention.rows() * parts, threads, [&](Index task) {
      forward_row(attention, task / parts, task % parts, parts, results);
    });
  });
}

void attention_backward(int threads, In queries, In keys, In values, In query_lengths,
                        In key_lengths, Index heads, float scale, In grad_output, Out grad_queries,
                        Out grad_keys, Out grad_values) {
  with_element_type(queries.dtype, [&](auto element) {
    using T = decltype(element);
    const Attention<T> attention(queries, keys, values, query_lengths, key_lengths, heads, scale);
    const Sequences &askers = attention.askers, &targets = attention.targets;
    const Rows<T> of_output = askers.checked<T>(grad_output, "grad_output", values.shape[2]);
    const Rows<T> of_queries = askers.checked<T>(grad_queries, "grad_queries", keys.shape[2]);
    const Rows<T> of_keys = targets.checked<T>(grad_keys, "grad_keys", keys.shape[2]);
    const Rows<T> of_values = targets.checked<T>(grad_values, "grad_values", values.shape[2]);
    const Gradients<T> grad{of_output, of_queries, of_keys, of_values};
    const Index parts = attention.parts(threads, 256);
    if (parts == 1) {
      return parallel_for(attention.rows(), threads, [&](Index row) {
        backward_row(attention, grad, row, 0, 1, [](const auto& merge) { merge(); });
      });
    }
    parallel_then_merge(attention.rows() * parts, threads, [&](Index task, const auto& in_turn) {
      backward_row(attention, grad, task / parts, task % parts, parts, in_turn);
    });
  });
}

}  // namespace pyqa::PYQA_ISA
