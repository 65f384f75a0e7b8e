// The Python module: DLPack capsules in, one submodule of ops per usable instruction set.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "common/ops.h"
#include "spans/bindable.h"

namespace py = pybind11;

namespace pyqa {

namespace baseline {
extern const CpuOps ops;
}
namespace avx2 {
extern const CpuOps ops;
}
namespace avx512 {
extern const CpuOps ops;
}
namespace avx512_bf16 {
extern const CpuOps ops;
}

namespace {

// The memory layout that DLPack specifies for the start of a "dltensor" capsule.
struct DLPackTensor {
  char* data;
  std::int32_t device_type, device_id, rank;
  std::uint8_t type_code, bits;
  std::uint16_t lanes;
  const Index *shape, *strides;
  std::uint64_t byte_offset;
};

DType dtype_from(const DLPackTensor& tensor) {
  constexpr int integer = 0, floating = 2, brain_floating = 4;
  const auto is = [&](int code, int bits) {
    return tensor.type_code == code && tensor.bits == bits && tensor.lanes == 1;
  };
  if (is(floating, 32)) return DType::float32;
  if (is(brain_floating, 16)) return DType::bfloat16;
  if (is(integer, 64)) return DType::int64;
  if (is(integer, 32)) return DType::int32;
  if (is(floating, 16)) return DType::float16;
  if (is(floating, 64)) return DType::float64;
  return DType::other;
}

Array array_from(const DLPackTensor& tensor) {
  constexpr int host = 1, cuda = 2, pinned_host = 3, cuda_managed = 13;
  const bool on_cpu = tensor.device_type == host || tensor.device_type == pinned_host;
  const bool on_cuda = tensor.device_type == cuda || tensor.device_type == cuda_managed;
  require(on_cpu || on_cuda, "an array", "is on neither the CPU nor a CUDA device");
  require(tensor.rank <= Array::max_rank, "an array", "has too many dimensions");

  Array array;
  array.data = tensor.data + tensor.byte_offset;
  array.dtype = dtype_from(tensor);
  array.device = on_cpu ? Array::cpu : tensor.device_id;
  array.rank = tensor.rank;
  Index dense_stride = 1;
  for (int axis = array.rank - 1; axis >= 0; --axis) {
    array.shape[axis] = tensor.shape[axis];
    array.strides[axis] = tensor.strides ? tensor.strides[axis] : dense_stride;
    dense_stride *= tensor.shape[axis];
  }
  require(tensor.data || dense_stride == 0, "an array", "has no memory behind it");
  const auto address = reinterpret_cast<std::uintptr_t>(array.data);
  require(array.dtype == DType::other || address % (tensor.bits / 8) == 0, "an array",
          "is not aligned to its dtype");
  return array;
}

std::vector<std::pair<const char*, const CpuOps*>> usable_instruction_sets() {
  std::vector<std::pair<const char*, const CpuOps*>> sets = {{"baseline", &baseline::ops}};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.emplace_back("avx2", &avx2::ops);
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return sets;
  }
  sets.emplace_back("avx512", &avx512::ops);
  if (!__builtin_cpu_supports("avx512bf16") || !__builtin_cpu_supports("avx512vnni")) return sets;
  sets.emplace_back("avx512_bf16", &avx512_bf16::ops);
#endif
  return sets;
}

}  // namespace
}  // namespace pyqa

// The capsule is only borrowed: it keeps owning the array, and outlives the call.
template <>
struct pybind11::detail::type_caster<pyqa::Array> {
  PYBIND11_TYPE_CASTER(pyqa::Array, const_name("PyCapsule"));

  bool load(handle source, bool) {
    if (!PyCapsule_IsValid(source.ptr(), "dltensor")) return false;
    const void* tensor = PyCapsule_GetPointer(source.ptr(), "dltensor");
    value = pyqa::array_from(*static_cast<const pyqa::DLPackTensor*>(tensor));
    return true;
  }
};

PYBIND11_MODULE(_native, module) {
  using namespace pyqa;
  const py::call_guard<py::gil_scoped_release> without_gil;

  py::dict instruction_sets;
  for (const auto& [set_name, ops] : usable_instruction_sets()) {
    py::module_ set = module.def_submodule(set_name);
#define PYQA_BIND(name) set.def(#name, ops->name, without_gil);
    PYQA_CPU_OPS(PYQA_BIND)
    instruction_sets[set_name] = set;
  }
  module.attr("instruction_sets") = instruction_sets;

#define PYQA_BIND_FUNCTION(name) module.def(#name, name, without_gil);
  PYQA_SPAN_FUNCTIONS(PYQA_BIND_FUNCTION)
}
