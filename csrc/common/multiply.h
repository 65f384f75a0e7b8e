// The matrix product inside the fused ops, for operands that fit in a core's caches.
#pragma once

#include "common/int8.h"
#include "common/lookahead.h"
#include "common/pack.h"

namespace pyqa::PYQA_ISA {

struct ProductSize {
  Index rows, columns, depth;
};

// result = initial + left * right, accumulated in float32 and written in whole vectors.
// `initial` may be `result`, one row repeated with stride 0, or empty for zeros.
// Each element is summed in order of depth, so a row's result does not depend on the other rows.
template <class T>
void multiply(Left left, const Right<T>& right, ProductSize size, Rows<float> result,
              Rows<float> initial = {}, Lookahead* lookahead = nullptr);

// The same, written to the caller's array: as T, and no further than the last column.
template <class T>
void multiply_into(Left left, const Right<T>& right, ProductSize size, Rows<T> result,
                   Rows<float> initial = {});

// The first form, for operands laid out as common/int8.h describes.
void multiply_int8(Left left, Rows<float> strips, ProductSize size, Rows<float> result,
                   Rows<float> initial, Lookahead* lookahead);

// A sum of products left^T * right, such as a weight's gradient over blocks of tokens.
template <class T>
class ProductSum {
 public:
  ProductSum(Index rows, Index columns, Index most_depth)
      : rows_(rows),
        columns_(columns),
        sum_(rows, columns),
        transposer_(most_depth, rows),
        right_(most_depth, columns) {
    zero_rows(sum_, 0, rows);
  }

  // Adds the product for left [depth, rows] and right [depth, columns].
  void add(Rows<T> left, Rows<T> right, Index depth, Lookahead* lookahead = nullptr) {
    right_.pack(right, depth, columns_);
    multiply(transposer_(left, depth, rows_), right_, {rows_, columns_, depth}, sum_, sum_,
             lookahead);
  }

  Rows<float> sum() const { return sum_; }

 private:
  Index rows_, columns_;
  Tile<float> sum_;
  Transposer<T> transposer_;
  Right<T> right_;
};

}  // namespace pyqa::PYQA_ISA
