// The Python module: the plan executor, and one submodule of ops per usable instruction set.
// Arrays come in as DLPack capsules or NumPy arrays.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <unistd.h>

#include "common/ops.h"
#include "common/threads.h"
#include "plan/plan.h"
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
  if (is(integer, 8)) return DType::int8;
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

// NumPy's letter for each DType. It has no bfloat16, so uint16 stands for that.
constexpr std::string_view numpy_codes = "eHfdbil";

DType dtype_from(const py::dtype& type) {
  const std::size_t at = numpy_codes.find(type.char_() == 'q' ? 'l' : type.char_());
  return at == numpy_codes.npos || type.byteorder() == '>' ? DType::other : DType(at);
}

Array array_from(const py::array& source) {
  require(source.ndim() <= Array::max_rank, "an array", "has too many dimensions");
  Array array;
  array.data = const_cast<void*>(source.data());
  array.dtype = dtype_from(source.dtype());
  array.rank = source.ndim();
  require(array.dtype != DType::other, "an array", "has the wrong dtype");
  const Index bytes = bytes_of(array.dtype);
  auto offsets = reinterpret_cast<std::uintptr_t>(array.data);
  for (int axis = 0; axis < array.rank; ++axis) {
    array.shape[axis] = source.shape(axis);
    array.strides[axis] = source.strides(axis) / bytes;
    offsets |= source.strides(axis);
  }
  require(offsets % bytes == 0, "an array", "is not aligned to its dtype");
  return array;
}

// Releases the GIL while it lives. Python ends a daemon thread that asks for the GIL during
// shutdown by unwinding it, which would abort the process, so such a thread sleeps instead.
class WithoutGil {
 public:
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* const state_ = PyEval_SaveThread();
};

using NumpyArrays = std::vector<py::array>;

std::vector<Array> arrays_from(const NumpyArrays& sources) {
  std::vector<Array> arrays;
  for (const py::array& source : sources) arrays.push_back(array_from(source));
  return arrays;
}

// A plan, with the weights that it points at.
struct BoundPlan {
  NumpyArrays weights;
  Plan plan;
};

using ViewFields = std::tuple<int, Index, py::dtype, std::vector<Index>>;
using Call = std::pair<std::string, py::sequence>;

Step step_from(const CpuOps& ops, const Call& call, Index views) {
  const auto read = [&](auto& arguments) {
    arguments = call.second.cast<std::decay_t<decltype(arguments)>>();
  };
#define PYQA_STEP(name) \
  if (call.first == #name) return make_step(ops.name, views, read);
  PYQA_CPU_OPS(PYQA_STEP)
  refuse(call.first.c_str(), "is not an op");
}

std::shared_ptr<BoundPlan> plan_from(const CpuOps& ops, NumpyArrays weights,
                                     const std::vector<ViewFields>& fields, Index inputs,
                                     Index outputs, const std::vector<Call>& calls) {
  std::vector<View> views;
  for (const auto& [place, number, type, shape] : fields) {
    require(place >= View::weight && place <= View::buffer && dtype_from(type) != DType::other,
            "a view", "is of no known kind");
    views.push_back({View::Place(place), number, dtype_from(type), shape});
  }
  std::vector<Step> steps;
  for (const Call& call : calls) steps.push_back(step_from(ops, call, views.size()));
  return std::make_shared<BoundPlan>(
      BoundPlan{weights, {arrays_from(weights), views, inputs, outputs, steps}});
}

// A plan at work on some batches. Each thread takes a whole batch through it, and threads share a
// batch only if there are too few.
class Run {
 public:
  Run(std::shared_ptr<BoundPlan> bound, std::vector<NumpyArrays> batches, int threads)
      : bound_(std::move(bound)),
        inputs_(std::move(batches)),
        threads_each_(std::max<int>(1, threads / std::max<int>(1, inputs_.size()))) {
    for (const NumpyArrays& inputs : inputs_) {
      std::vector<Array>& given = given_.emplace_back(arrays_from(inputs));
      NumpyArrays& outputs = outputs_.emplace_back();
      for (const Array& output :
           bound_->plan.outputs_for(axes_.emplace_back(bound_->plan.axes_of(given)))) {
        const py::dtype type(std::string(1, numpy_codes[int(output.dtype)]));
        outputs.emplace_back(type, std::vector<Index>(output.shape, output.shape + output.rank));
        given.push_back(array_from(outputs.back()));
      }
    }
    job_.emplace(inputs_.size(), threads, Task(*this));
  }

  void operator()(Index batch) const {
    bound_->plan.run(threads_each_, axes_[batch], given_[batch]);
  }

  const std::vector<NumpyArrays>& finish() {
    const WithoutGil without_gil;
    job_->finish();
    return outputs_;
  }

 private:
  const std::shared_ptr<BoundPlan> bound_;
  const std::vector<NumpyArrays> inputs_;
  const int threads_each_;
  std::vector<NumpyArrays> outputs_;
  std::vector<std::vector<Index>> axes_;
  std::vector<std::vector<Array>> given_;
  std::optional<Job> job_;  // It is last, so that its threads stop before the arrays go.
};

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
  PYBIND11_TYPE_CASTER(pyqa::Array, const_name("PyCapsule | numpy.ndarray"));

  bool load(handle source, bool) {
    if (!PyCapsule_IsValid(source.ptr(), "dltensor")) {
      if (!isinstance<array>(source)) return false;
      value = pyqa::array_from(reinterpret_borrow<array>(source));
      return true;
    }
    const void* tensor = PyCapsule_GetPointer(source.ptr(), "dltensor");
    value = pyqa::array_from(*static_cast<const pyqa::DLPackTensor*>(tensor));
    return true;
  }
};

PYBIND11_MODULE(_native, module) {
  using namespace pyqa;
  const py::call_guard<WithoutGil> without_gil;

  py::class_<Run>(module, "Run").def("finish", &Run::finish);
  py::class_<BoundPlan, std::shared_ptr<BoundPlan>>(module, "Plan")
      .def("start",
           [](std::shared_ptr<BoundPlan> plan, std::vector<NumpyArrays> batches, int threads) {
             return std::make_unique<Run>(std::move(plan), std::move(batches), threads);
           });
  module.def("borrow_openmp", borrow_openmp);

  py::dict instruction_sets;
  for (const auto& [set_name, ops] : usable_instruction_sets()) {
    py::module_ set = module.def_submodule(set_name);
#define PYQA_BIND(name) set.def(#name, ops->name, without_gil);
    PYQA_CPU_OPS(PYQA_BIND)
    set.def("plan", [ops = ops](NumpyArrays weights, std::vector<ViewFields> views, Index inputs,
                                Index outputs, std::vector<Call> calls) {
      return plan_from(*ops, weights, views, inputs, outputs, calls);
    });
    instruction_sets[set_name] = set;
  }
  module.attr("instruction_sets") = instruction_sets;

#define PYQA_BIND_FUNCTION(name) module.def(#name, name, without_gil);
  PYQA_SPAN_FUNCTIONS(PYQA_BIND_FUNCTION)
}
