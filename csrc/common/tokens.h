// The real and the padding rows of a batch, for ops that treat each token on its own.
#pragma once

#include "common/rows.h"

namespace pyqa::PYQA_ISA {

// Row numbers in a [batch * steps, width] array.
struct RowNumbers {
  const Index* first;
  Index size;

  Index operator[](Index at) const { return first[at]; }
  const Index* begin() const { return first; }
  const Index* end() const { return first + size; }
};

class Tokens {
 public:
  Tokens(const Array& lengths, Index batch, Index steps) {
    const std::vector<Index> checked = lengths.checked_integers("lengths", batch, steps);
    rows_.resize(batch * steps);
    for (Index length : checked) real_ += length;
    Index *real = rows_.data(), *padding = real + real_;
    for (Index sequence = 0; sequence < batch; ++sequence) {
      const Index first = sequence * steps, length = checked[sequence];
      for (Index step = 0; step < length; ++step) *real++ = first + step;
      for (Index step = length; step < steps; ++step) *padding++ = first + step;
    }
  }

  // How many threads are worth waking, when each should get at least `grain` tokens.
  Index shares(int threads, Index grain) const {
    return std::max<Index>(1, std::min<Index>(threads, real_ / std::max<Index>(grain, 1)));
  }

  RowNumbers real(Index share, Index shares) const { return part(0, real_, share, shares); }

  template <class T>
  void zero_padding(Rows<T> target, Index share, Index shares) const {
    for (Index row : part(real_, rows_.size() - real_, share, shares)) {
      zero(target[row], target.stride);
    }
  }

 private:
  RowNumbers part(Index first, Index size, Index share, Index shares) const {
    const Index start = size * share / shares;
    return {rows_.data() + first + start, size * (share + 1) / shares - start};
  }

  std::vector<Index> rows_;
  Index real_ = 0;
};

}  // namespace pyqa::PYQA_ISA
