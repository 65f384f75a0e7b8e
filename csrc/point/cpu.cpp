// A few float32 dot products with every token, without a float32 copy of the tokens.
#include "common/ops.h"
#include "common/rows.h"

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
  const Index length = all.sequences.lengths[row];
  const Rows<T> x = all.sequences.of(row, all.x);
  for (Index number = row * all.count; number < (row + 1) * all.count; ++number) {
    const float* pointer = all.pointers[number];
    for (Index step = 0; step < length; ++step) {
      Floats sum{};
      for_vectors(all.width, [&](Index at, Index count) {
        sum += load(pointer + at, count) * load(x[step] + at, count);
      });
      all.scores[number][step] = sum_of_lanes(sum)[0];
    }
    zero(all.scores[number] + length, all.sequences.steps - length);
  }
}

// Here the scores are their gradient.
template <class T>
void backward_row(const Pointing<T>& all, Index row, Rows<float> grad_pointers, Rows<T> grad_x) {
  const Index length = all.sequences.lengths[row], first = row * all.count, end = first + all.count;
  const Rows<T> x = all.sequences.of(row, all.x);
  zero_rows(grad_x, length, all.sequences.steps);
  zero_rows(grad_pointers, first, end);
  for (Index step = 0; step < length; ++step) {
    for_vectors(all.width, [&](Index at, Index count) {
      const Floats token = load(x[step] + at, count);
      Floats sum{};
      for (Index number = first; number < end; ++number) {
        const float grad = all.scores[number][step];
        float* grad_pointer = grad_pointers[number] + at;
        sum += grad * load(all.pointers[number] + at, count);
        store(grad_pointer, load(grad_pointer, count) + grad * token, count);
      }
      store(grad_x[step] + at, sum, count);
    });
  }
}

}  // namespace

void point_forward(int threads, In pointers, In x, In lengths, Out scores) {
  with_element_type(x.dtype, [&](auto element) {
    const Pointing<decltype(element)> all(pointers, x, lengths, scores);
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
