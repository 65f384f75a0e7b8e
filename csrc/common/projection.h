// A layer's weight matrix, in float32 or already packed in int8, and its product with tokens.
#pragma once

#include "common/multiply.h"

namespace pyqa::PYQA_ISA {

// `parts` matrices of [outputs, inputs], one below another. Each part's results start at a whole
// vector.
struct Weight {
  Weight() = default;

  Weight(const Array& array, const char* name, Index parts, Index outputs, Index inputs)
      : parts(parts), outputs(outputs), inputs(inputs), is_int8(array.dtype == DType::int32) {
    if (is_int8) {
      const Index units = int8_units(inputs) + 2;
      auto* bits = array.checked<std::int32_t>(name, {columns() / lanes, units, lanes});
      values = {reinterpret_cast<float*>(bits), units * lanes};
    } else {
      values = {array.checked<float>(name, {parts * outputs, inputs}), inputs};
    }
  }

  Index columns() const { return parts * padded(outputs); }

  Rows<float> floats() const {
    require(!is_int8, "int8 weights", "have no gradient");
    return values;
  }

  Index parts = 0, outputs = 0, inputs = 0;
  bool is_int8 = false;
  Rows<float> values;
};

template <class T>
class Projection {
 public:
  Projection(const Weight& weight, Index most_tokens)
      : weight_(weight),
        packed_(weight.inputs, weight.is_int8 ? 0 : weight.columns()),
        quantised_(weight.is_int8 ? most_tokens : 0, int8_units(weight.inputs)) {
    for (Index part = 0; part < weight.parts && !weight.is_int8; ++part) {
      packed_.pack_transposed(weight.values.from(part * weight.outputs), weight.outputs,
                              weight.inputs, part * padded(weight.outputs));
    }
  }

  // result = initial + tokens * weight^T, on the terms of `multiply`.
  void operator()(Rows<T> tokens, Index count, Rows<float> result, Rows<float> initial,
                  Lookahead* lookahead = nullptr) const {
    const ProductSize size{count, weight_.columns(), weight_.inputs};
    if (!weight_.is_int8) return multiply<T>(tokens, packed_, size, result, initial, lookahead);
    quantise_rows(quantised_, tokens, count, size.depth);
    multiply_int8(quantised_, weight_.values, size, result, initial, lookahead);
  }

 private:
  const Weight weight_;
  Right<T> packed_;
  const Tile<float> quantised_;
};

}  // namespace pyqa::PYQA_ISA
