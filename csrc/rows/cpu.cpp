// Copying, averaging and scaling rows: the small steps between a network's larger ops.
#include <cmath>

#include "common/ops.h"
#include "rows/stored.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index least_elements_per_thread = 1 << 16;

Index grain_for(Index width) { return 1 + least_elements_per_thread / (width + 1); }

template <class T, class Source>
PYQA_INLINE void scale_row(T* target, const Source* source, Index width, float factor) {
  if (std::is_same_v<T, Source> && factor == 1) {
    std::memmove(target, source, width * sizeof(T));
    return;
  }
  for_vectors(width, [&](Index at, Index count) {
    store(target + at, load_stored(source + at, count) * factor, count);
  });
}

// Calls run(Source{}, T{}) with the types of an array to read and of one to write.
template <class Run>
void with_types(In source, In target, const Run& run) {
  with_stored_type(source.dtype, [&](auto stored) {
    with_element_type(target.dtype, [&](auto element) { run(stored, element); });
  });
}

// Subtracts the centre, and returns the factor that then gives the row a mean square of one.
PYQA_INLINE float centre_row(float* row, float factor, const float* centre, Index width) {
  Floats squares{};
  for_vectors(width, [&](Index at, Index count) {
    const Floats value = load(row + at, count) * factor - load(centre + at, count);
    store(row + at, value);
    squares += value * value;
  });
  return std::sqrt(float(width)) / std::max(1e-12f, std::sqrt(sum_of_lanes(squares)[0]));
}

}  // namespace

void take_rows(int threads, In table_array, OptionalIn steps, In numbers, Out output) {
  with_types(table_array, output, [&](auto stored, auto element) {
    const Table<decltype(stored)> table(table_array, steps, table_array.shape[0]);
    const Index count = numbers.size(), width = table.rows.stride;
    require(output.size() == count * width, "output", "has the wrong size");
    const Index* wanted = numbers.elements<Index>("numbers");
    const Rows<decltype(element)> results{output.elements<decltype(element)>("output"), width};
    parallel_ranges(count, grain_for(width), threads, [&](Index first, Index last) {
      for (Index at = first; at < last; ++at) {
        const Index number = wanted[at];
        const auto* row = table.checked_row(number);
        scale_row(results[at], row, width, table.step(number));
      }
    });
  });
}

void embedding_bag(int threads, In table_array, In numbers, In offsets, float power,
                   OptionalIn centre_array, Out output) {
  with_types(table_array, output, [&](auto stored, auto element) {
    const Index width = table_array.shape[std::max(table_array.rank - 1, 0)];
    require(width > 0, "the table", "has no columns");
    const Table<decltype(stored)> table(table_array, std::nullopt, table_array.size() / width);
    const Index count = offsets.size(), total = numbers.size();
    require(output.size() == count * width, "output", "has the wrong size");
    const Index *wanted = numbers.elements<Index>("numbers"),
                *starts = offsets.elements<Index>("offsets");
    const float* centre = centre_array ? centre_array->checked<float>("centre", {width}) : nullptr;
    const Rows<decltype(element)> results{output.elements<decltype(element)>("output"), width};
    parallel_ranges(count, grain_for(width), threads, [&](Index first, Index last) {
      const Tile<float> sum(1, width);
      for (Index bag = first; bag < last; ++bag) {
        const Index start = starts[bag], end = bag + 1 < count ? starts[bag + 1] : total;
        require(0 <= start && start <= end && end <= total, "offsets", "must rise within numbers");
        if (start == end) zero(sum.data, width);
        for (Index at = start; at < end; ++at) {
          for_vectors(width, [&, row = table.checked_row(wanted[at])](Index column, Index size) {
            const Floats so_far = at > start ? load(sum.data + column) : Floats{};
            store(sum.data + column, so_far + load_stored(row + column, size));
          });
        }
        float factor = end - start > 1 ? std::pow(float(end - start), -power) : 1;
        if (centre) factor = centre_row(sum.data, factor, centre, width);
        scale_row(results[bag], sum.data, width, factor);
      }
    });
  });
}

void scale(int, In x, float factor, Out output) {
  require(output.size() == x.size(), "output", "has the wrong size");
  with_types(x, output, [&](auto stored, auto element) {
    if (x.size() == 0) return;
    scale_row(output.elements<decltype(element)>("output"), x.elements<decltype(stored)>("x"),
              x.size(), factor);
  });
}

void fill(int, Index value, Out output) {
  std::fill_n(output.elements<Index>("output"), output.size(), value);
}

}  // namespace pyqa::PYQA_ISA
