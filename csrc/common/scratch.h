// Working memory that each thread keeps between calls, because fresh pages cost more than most ops.
#pragma once

#include "common/array.h"

namespace pyqa {

// An uninitialised, cache-line-aligned block. Make it a local variable: blocks are reused in
// stack order.
class Scratch {
 public:
  explicit Scratch(Index bytes);
  ~Scratch();

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  void* data_;
};

}  // namespace pyqa
