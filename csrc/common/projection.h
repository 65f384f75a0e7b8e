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
        quantised_(weight.is_int8 ? most_tokens : 0, int8_units(weight.inputs)),
        tokens_(most_tokens * sizeof(T*)) {
    for (Index part = 0; part < weight.parts && !weight.is_int8; ++part) {
      packed_.pack_transposed(weight.values.from(part * weight.outputs), weight.outputs,
                              weight.inputs, part * padded(weight.outputs));
    }
  }

  // result = initial + tokens * weight^T, on the terms of `multiply`.
  void operator()(Rows<T> tokens, Index count, Rows<float> result, Rows<float> initial,
                  Lookahead* lookahead = nullptr) const {
    if (weight_.is_int8) {
      return in_int8([&](Index at) { return tokens[at]; }, count, result, initial, lookahead);
    }
    multiply<T>(tokens, packed_, {count, weight_.columns(), weight_.inputs}, result, initial,
                lookahead);
  }

  // The same for int8 weights, which can take each token from wherever `token(at)` says it is.
  template <class Token>
  void in_int8(const Token& token, Index count, Rows<float> result, Rows<float> initial,
               Lookahead* lookahead) const {
    const T** tokens = tokens_.template as<const T*>();
    for (Index at = 0; at < count; ++at) tokens[at] = token(at);
    quantise_rows(quantised_, tokens, count, weight_.inputs);
    multiply_int8(quantised_, weight_.values, {count, weight_.columns(), weight_.inputs}, result,
                  initial, lookahead);
  }

 private:
  const Weight weight_;
  Right<T> packed_;
  const Tile<float> quantised_;
  const Scratch tokens_;
};

}  // namespace pyqa::PYQA_ISA
