// Overlapping memory traffic with arithmetic.
#pragma once

#include <vector>

#include "common/array.h"

namespace pyqa::PYQA_ISA {

// Rows that are about to be read or written. A matrix product fetches a few before each of its
// tiles, where fetching them all at once would stall on the processor's queue of misses.
class Lookahead {
 public:
  template <class T>
  void add(const T* row, Index width) {
    Row& added = rows_.emplace_back();  // Copying a whole Row in would stall on its two stores.
    added.first = reinterpret_cast<const char*>(row);
    added.bytes = width * Index{sizeof(T)};
  }

  Index size() const { return rows_.size() - next_; }

  void fetch(Index count) {
    for (; count > 0 && next_ < rows_.size(); --count, ++next_) {
      const Row row = rows_[next_];
      for (Index at = 0; at < row.bytes; at += 64) __builtin_prefetch(row.first + at, 0, 2);
    }
    if (next_ < rows_.size()) return;
    rows_.clear();
    next_ = 0;
  }

 private:
  struct Row {
    const char* first;
    Index bytes;
  };

  std::vector<Row> rows_;
  std::size_t next_ = 0;
};

}  // namespace pyqa::PYQA_ISA
