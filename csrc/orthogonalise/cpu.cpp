// Newton-Schulz iterations on many small matrices, each within one core's cache.
#include <cmath>

#include "common/multiply.h"
#include "common/ops.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr int iterations = 5;
constexpr float linear = 3.4445f, cubic = -4.775f, quintic = 2.0315f;

struct Matrix {
  Rows<float> source, target;
  Index rows, columns;

  Index work() const { return rows * columns * std::min(rows, columns); }
};

float frobenius_norm(const float* values, Index size) {
  Floats squares{};
  for_vectors(size, [&](Index at, Index count) {
    squares += load(values + at, count) * load(values + at, count);
  });
  return std::sqrt(sum_of_lanes(squares)[0]);
}

// Each step is x = p(x x^T) x, or x p(x^T x) if that Gram matrix is the smaller one.
template <class T>
void orthogonalise_one(const Matrix& matrix) {
  const FlushDenormals flush;
  const Index rows = matrix.rows, columns = matrix.columns, side = std::min(rows, columns);
  const bool wide = rows <= columns;
  const Tile<T> x(rows, columns), square(side, side);
  const Tile<float> next(rows, columns), gram(side, side);
  const Transposer<T> transposer(wide ? 0 : rows, columns);
  Right<T> right_x(rows, columns), right_transposed(wide ? columns : 0, side);
  Right<T> right_square(side, side);

  const float scale = 1 / std::max(frobenius_norm(matrix.source.data, rows * columns), 1e-7f);
  for (Index row = 0; row < rows; ++row) {
    for_vectors(columns, [&](Index at, Index count) {
      store(x[row] + at, scale * load(matrix.source[row] + at, count));
    });
  }
  for (int iteration = 0; iteration < iterations; ++iteration) {
    if (iteration > 0) stage_rows(x, next, rows, columns);
    right_x.pack(x, rows, columns);
    if (wide) {
      right_transposed.pack_transposed(x, rows, columns);
      multiply<T>(x, right_transposed, {side, side, columns}, gram);
    } else {
      multiply<T>(transposer(x, rows, columns), right_x, {side, side, rows}, gram);
    }

    stage_rows(square, gram, side, side);
    right_square.pack(square, side, side);
    multiply<T>(square, right_square, {side, side, side}, next);
    for (Index row = 0; row < side; ++row) {
      for_vectors(side, [&](Index at, Index) {
        store(gram[row] + at, cubic * load(gram[row] + at) + quintic * load(next[row] + at));
      });
      gram[row][row] += linear;
    }

    if (wide) {
      stage_rows(square, gram, side, side);
      multiply<T>(square, right_x, {rows, columns, side}, next);
    } else {
      right_square.pack(gram, side, side);
      multiply<T>(x, right_square, {rows, columns, side}, next);
    }
  }
  copy_rows(matrix.target, next, rows, columns);
}

}  // namespace

void orthogonalise(int threads, InList matrices, bool in_bfloat16, OutList results) {
  require(matrices.size() == results.size(), "results", "must be one per matrix");
  std::vector<Matrix> checked;
  for (std::size_t at = 0; at < matrices.size(); ++at) {
    const Index rows = matrices[at].shape[0], columns = matrices[at].shape[1];
    checked.push_back({{matrices[at].checked<float>("matrix", {rows, columns}), columns},
                       {results[at].checked<float>("result", {rows, columns}), columns},
                       rows,
                       columns});
  }
  // Largest first, so that the threads finish together.
  std::sort(checked.begin(), checked.end(),
            [](const Matrix& a, const Matrix& b) { return a.work() > b.work(); });
  with_element_type(in_bfloat16 ? DType::bfloat16 : DType::float32, [&](auto element) {
    parallel_for(checked.size(), threads,
                 [&](Index at) { orthogonalise_one<decltype(element)>(checked[at]); });
  });
}

}  // namespace pyqa::PYQA_ISA
