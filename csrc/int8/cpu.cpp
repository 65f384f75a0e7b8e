// Rounding a weight matrix to int8, in the layout of common/int8.h.
#include "common/int8.h"
#include "common/ops.h"
#include "rows/stored.h"

namespace pyqa::PYQA_ISA {
namespace {

// Writes one output's units, its step and its sum, `lanes` apart.
template <class T>
void pack_column(const T* weights, float factor, Index depth, Index levels, std::int32_t* target) {
  using Bits = std::uint32_t __attribute__((vector_size(4 * lanes)));
  constexpr float rounder = 12582912;  // Adding it leaves the nearest integer in the lowest bits.
  const auto values = [&](Index at) PYQA_INLINE_LAMBDA {
    return at < depth ? load_stored(weights + at, std::min(lanes, depth - at)) * factor : Floats{};
  };
  Floats largest = splat(1e-30f), sum{};
  for (Index at = 0; at < depth; at += lanes) largest = max(max(values(at), -values(at)), largest);
  const float step = max_of_lanes(largest)[0] / levels;
  for (Index group = 0; group < depth; group += int8_group) {
    Bits units{};
    for (int byte = 0; byte < per_unit<Int8>; ++byte) {
      const Floats rounded = values(group + byte * lanes) / step + rounder;
      units |= ((Bits)rounded & 255) << 8 * byte;
      sum += rounded - rounder;
    }
    for (Index lane = 0; lane < lanes; ++lane, target += lanes) *target = units[lane];
  }
  const float total = sum_of_lanes(sum)[0];
  std::memcpy(target, &step, sizeof step);
  std::memcpy(target + lanes, &total, sizeof total);
}

}  // namespace

void pack_int8(int, In weight, OptionalIn steps, Index parts, Index levels, Out packed) {
  const Index rows = weight.shape[0], depth = weight.shape[1], units = int8_units(depth) + 2;
  require(weight.rank == 2 && parts > 0 && rows % parts == 0, "weight", "must be equal matrices");
  require(levels > 0 && levels < 128, "levels", "must fit in a byte");
  const Index outputs = rows / parts, strips = parts * padded(outputs) / lanes;
  const Rows<std::int32_t> target{packed.checked<std::int32_t>("packed", {strips, units, lanes}),
                                  units * lanes};
  if (outputs % lanes) zero_rows(target, 0, strips);
  with_stored_type(weight.dtype, [&](auto stored) {
    const Table<decltype(stored)> table(weight, steps, rows);
    for (Index row = 0; row < rows; ++row) {
      const Index column = row / outputs * padded(outputs) + row % outputs;
      pack_column(table.rows[row], table.step(row), depth, levels,
                  target[column / lanes] + column % lanes);
    }
  });
}

}  // namespace pyqa::PYQA_ISA
