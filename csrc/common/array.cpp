#include "common/array.h"

#include <algorithm>

namespace pyqa {

void refuse(const char* name, const char* problem) {
  throw std::invalid_argument(std::string(name) + " " + problem);
}

Index Array::size() const {
  Index count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= shape[axis];
  return count;
}

bool Array::has_shape(std::initializer_list<Index> expected) const {
  return std::equal(expected.begin(), expected.end(), shape, shape + rank);
}

bool Array::is_contiguous() const {
  bool dense = true;
  Index count = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    dense = dense && (shape[axis] == 1 || strides[axis] == count);
    count *= shape[axis];
  }
  return dense || count == 0;
}

void Array::check(const char* name, DType type) const {
  require(device == cpu, name, "must be on the CPU");
  require(dtype == type, name, "has the wrong dtype");
  require(is_contiguous(), name, "must be contiguous");
}

std::vector<Index> Array::checked_integers(const char* name, Index count, Index limit) const {
  const Index* first = checked<Index>(name, {count});
  std::vector<Index> values(first, first + count);
  for (Index value : values) {
    if (value >= 0 && value <= limit) continue;
    const std::string range = "must be between 0 and " + std::to_string(limit);
    refuse(name, (range + ", got " + std::to_string(value)).c_str());
  }
  return values;
}

}  // namespace pyqa
