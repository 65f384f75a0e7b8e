// Row-major matrices: views, scratch tiles, and copies between element types.
#pragma once

#include "common/parallel.h"
#include "common/scratch.h"
#include "common/simd.h"

namespace pyqa::PYQA_ISA {

template <class T>
struct Rows {
  T* data = nullptr;
  Index stride = 0;

  T* operator[](Index row) const { return data + row * stride; }
  Rows from(Index row, Index column = 0) const { return {data + row * stride + column, stride}; }
};

// The caller's [batch, steps, width] array, as batch * steps rows.
template <class T>
Rows<T> checked_rows(const Array& array, const char* name, Index batch, Index steps, Index width) {
  return {array.checked<T>(name, {batch, steps, width}), width};
}

// One length per sequence of a [batch, steps, ...] array, with access to each sequence's rows.
struct Sequences {
  Sequences(const Array& lengths, const char* name, Index batch, Index steps)
      : batch(batch), steps(steps), lengths(lengths.checked_integers(name, batch, steps)) {}

  template <class T>
  Rows<T> checked(const Array& array, const char* name, Index width) const {
    return checked_rows<T>(array, name, batch, steps, width);
  }

  template <class T>
  Rows<T> of(Index sequence, Rows<T> rows) const {
    return rows.from(sequence * steps);
  }

  // A row that is empty on either side of an attention is empty on both.
  Index length_beside(const Sequences& other, Index sequence) const {
    return other.lengths[sequence] > 0 ? lengths[sequence] : 0;
  }

  const Index batch, steps;
  const std::vector<Index> lengths;
};

constexpr Index padded(Index width) { return round_up(width, lanes); }

// A scratch matrix whose rows have room for whole vectors, and for one more past the end. That
// spare room also keeps power-of-two widths from falling into the same cache sets.
template <class T>
class Tile : public Rows<T> {
 public:
  Tile(Index rows, Index width) : memory_(rows * stride_for(width) * sizeof(T)) {
    this->data = memory_.as<T>();
    this->stride = stride_for(width);
  }

 private:
  static Index stride_for(Index width) { return round_up(padded(width) + lanes, 64 / sizeof(T)); }

  Scratch memory_;
};

template <class T>
PYQA_INLINE void zero(T* target, Index count) {
  if (count > 0) std::memset(static_cast<void*>(target), 0, count * sizeof(T));
}

template <class T>
void zero_rows(Rows<T> target, Index first, Index last) {
  zero(target[first], (last - first) * target.stride);
}

// Writes exactly `width` elements.
template <class Target, class Source>
PYQA_INLINE void copy_row(Target* target, const Source* source, Index width) {
  for_vectors(width,
              [&](Index at, Index count) { store(target + at, load(source + at, count), count); });
}

// Copies into a tile's row, and fills its last vector with zeros.
template <class Target, class Source>
PYQA_INLINE void stage_row(Target* target, const Source* source, Index width) {
  Index done = 0;
  if constexpr (std::is_same_v<Target, Source>) {
    constexpr Index step = sizeof(Floats) / sizeof(Target);
    for (; done + step <= width; done += step) {
      std::memcpy(target + done, source + done, sizeof(Floats));
    }
  }
  for_vectors(width - done, [&](Index at, Index count) {
    store(target + done + at, load(source + done + at, count));
  });
}

template <class Target, class Source>
PYQA_OUTLINE void copy_rows(Rows<Target> target, Rows<Source> source, Index rows, Index width) {
  for (Index row = 0; row < rows; ++row) copy_row(target[row], source[row], width);
}

template <class Target, class Source>
PYQA_OUTLINE void stage_rows(Rows<Target> target, Rows<Source> source, Index rows, Index width) {
  for (Index row = 0; row < rows; ++row) stage_row(target[row], source[row], width);
}

template <class Target, class Source>
PYQA_INLINE void add_row(Target* target, const Source* source, Index width) {
  for_vectors(width, [&](Index at, Index count) {
    store(target + at, load(target + at, count) + load(source + at, count), count);
  });
}

template <class T>
PYQA_OUTLINE void add_rows(Rows<T> target, Rows<float> source, Index rows, Index width) {
  for (Index row = 0; row < rows; ++row) add_row(target[row], source[row], width);
}

// Adds one thread's part to a sum that share 0 starts.
template <class T = float>
void merge_rows(Index share, Rows<T> sum, Rows<float> part, Index rows, Index width) {
  if (share == 0) return copy_rows(sum, part, rows, width);
  add_rows(sum, part, rows, width);
}

// Calls visit(first, count) on even blocks of at most `most` rows.
template <class Visit>
PYQA_INLINE void for_blocks(Index rows, Index most, const Visit& visit) {
  if (rows <= most) {
    if (rows > 0) visit(Index{0}, rows);
    return;
  }
  const Index blocks = divide_up(rows, most), size = rows / blocks, larger = rows % blocks;
  for (Index block = 0, first = 0; block < blocks; ++block) {
    const Index count = size + (block < larger);
    visit(first, count);
    first += count;
  }
}

}  // namespace pyqa::PYQA_ISA
