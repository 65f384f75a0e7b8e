// A few float32 dot products with every token, without a float32 copy of the tokens.
#include "common/multiply.h"
#include "common/ops.h"

namespace pyqa::PYQA_ISA {
namespace {

template <class T>
struct Pointing {
  Pointing(In pointers, In x, In lengths, In scores)
      : sequences(lengths, "lengths", x.shape[0], x.shape[1]),
        count(pointers.shape[1]),
        width(x.shape[2]),
        pointers(checked_pointers(pointers, "pointers")),
        scores(checked_rows<float>(scores, "scores", sequences.batch, count, sequences.steps)),
        x(sequences.checked<T>(x, "x", width)) {}

  Rows<float> checked_pointers(In array, const char* name) const {
    return checked_rows<float>(array, name, sequences.batch, count, width);
  }

  const Sequences sequences;
  const Index count, width;
  const Rows<float> pointers, scores;
  const Rows<T> x;
};

template <class T>
void forward_row(const Pointing<T>& all, Index row) {
  const Index length = all.sequences.lengths[row], width = all.width;
  const Rows<T> x = all.sequences.of(row, all.x);
  const Rows<float> pointers = all.pointers.from(row * all.count);
  const Rows<float> scores = all.scores.from(row * all.count);
  const Index pointer_count = all.count;
  for (Index step = 0; step < length; ++step) {
    for (Index number = 0; number < pointer_count; ++number) {
      Floats sum{};
      for_vectors(width, [&](Index at, Index count) {
        sum += load(pointers[number] + at, count) * load(x[step] + at, count);
      });
      scores[number][step] = sum_of_lanes(sum)[0];
    }
  }
  for (Index number = 0; number < pointer_count; ++number) {
    zero(scores[number] + length, all.sequences.steps - length);
  }
}

// Here the scores are their gradient.
template <class T>
void backward_row(const Pointing<T>& all, Index row, Rows<float> grad_pointers, Rows<T> grad_x) {
  const Index length = all.sequences.lengths[row], count = all.count, width = all.width;
  const Rows<float> grad_scores = all.scores.from(row * count);
  zero_rows(grad_x, length, all.sequences.steps);

  constexpr Index block = 48;
  Right<float> pointers(count, width), tokens(block, width);
  pointers.pack(all.pointers.from(row * count), count, width);
  const Tile<float> results(block, width), sums(count, width);
  zero_rows(sums, 0, count);
  for_blocks(length, block, [&](Index first, Index size) {
    const Rows<float> grads = grad_scores.from(0, first);
    multiply({grads.data, 1, grads.stride}, pointers, {size, width, count}, results);
    copy_rows(grad_x.from(first), results, size, width);
    tokens.pack(all.sequences.of(row, all.x).from(first), size, width);
    multiply(grads, tokens, {count, width, size}, sums, sums);
  });
  copy_rows(grad_pointers.from(row * count), sums, count, width);
}

}  // namespace

void point_forward(int threads, In pointers, In x, In lengths, Out scores) {
  // A plan gives the pointers in the activations' type.
  const Scratch widened(pointers.size() * sizeof(float));
  Array in_floats = pointers;
  if (pointers.dtype == DType::bfloat16) {
    in_floats.data = widened.as<float>();
    in_floats.dtype = DType::float32;
    scale(threads, pointers, 1, in_floats);
  }
  with_element_type(x.dtype, [&](auto element) {
    const Pointing<decltype(element)> all(in_floats, x, lengths, scores);
    parallel_for(all.sequences.batch, threads, [&](Index row) { forward_row(all, row); });
  });
}

void point_backward(int threads, In pointers, In x, In lengths, In grad_scores, Out grad_pointers,
                    Out grad_x) {
  with_element_type(x.dtype, [&](auto element) {
    using T = decltype(element);
    const Pointing<T> all(pointers, x, lengths, grad_scores);
    const Rows<float> of_pointers = all.checked_pointers(grad_pointers, "grad_pointers");
    const Rows<T> of_x = all.sequences.template checked<T>(grad_x, "grad_x", all.width);
    parallel_for(all.sequences.batch, threads, [&](Index row) {
      backward_row(all, row, of_pointers, all.sequences.of(row, of_x));
    });
  });
}

}  // namespace pyqa::PYQA_ISA
