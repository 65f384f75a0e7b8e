#include "plan/plan.h"

#include "common/parallel.h"
#include "common/scratch.h"

namespace pyqa {
namespace {

constexpr Index most_elements = Index{1} << 36, most_axes = 64, cache_line = 64;

// A contiguous array with no memory yet.
Array shaped(const View& view, const std::vector<Index>& axes) {
  Array array;
  array.dtype = view.dtype;
  array.rank = view.shape.size();
  Index elements = 1;
  for (int at = array.rank - 1; at >= 0; --at) {
    const Index size = view.shape[at] < 0 ? axes[~view.shape[at]] : view.shape[at];
    array.shape[at] = size;
    array.strides[at] = elements;
    require(size >= 0, "an axis", "is not among those of the inputs");
    require(!__builtin_mul_overflow(elements, size, &elements) && elements <= most_elements,
            "an array", "is too large");
  }
  return array;
}

void point_at(Array& view, const Array& source) {
  require(source.dtype == view.dtype && source.size() == view.size() && source.is_contiguous(),
          "an array", "does not have the dtype, size or layout that the plan needs");
  view.data = source.data;
}

}  // namespace

Plan::Plan(std::vector<Array> weights, std::vector<View> views, Index inputs, Index outputs,
           std::vector<Step> steps)
    : weights_(std::move(weights)),
      views_(std::move(views)),
      inputs_(inputs),
      outputs_(outputs),
      steps_(std::move(steps)) {
  const Index count = views_.size();
  require(inputs >= 0 && outputs >= 0 && inputs + outputs <= count, "a plan", "lacks views");
  const Index limits[] = {Index(weights_.size()), inputs + outputs, count};
  for (const View& view : views_) {
    require(view.number >= 0 && view.number < limits[view.place], "a view", "has no array");
    require(view.shape.size() <= Array::max_rank, "a view", "has too many dimensions");
    for (Index size : view.shape) axes_ = std::max(axes_, ~size + 1);
    if (view.place == View::buffer) buffers_ = std::max(buffers_, view.number + 1);
  }
  require(axes_ <= most_axes, "a plan", "has too many axes");
}

std::vector<Index> Plan::axes_of(const std::vector<Array>& inputs) const {
  require(Index(inputs.size()) == inputs_, "a batch", "has the wrong number of arrays");
  std::vector<Index> axes(axes_, -1);
  for (Index number = 0; number < inputs_; ++number) {
    const std::vector<Index>& shape = views_[number].shape;
    require(inputs[number].rank == int(shape.size()), "an input", "has the wrong rank");
    for (std::size_t at = 0; at < shape.size(); ++at) {
      const Index size = inputs[number].shape[at];
      if (shape[at] < 0 && axes[~shape[at]] < 0) axes[~shape[at]] = size;
      require(size == (shape[at] < 0 ? axes[~shape[at]] : shape[at]), "an input",
              "has the wrong shape");
    }
  }
  return axes;
}

std::vector<Array> Plan::outputs_for(const std::vector<Index>& axes) const {
  std::vector<Array> outputs;
  for (Index at = 0; at < outputs_; ++at) outputs.push_back(shaped(views_[inputs_ + at], axes));
  return outputs;
}

void Plan::run(int threads, const std::vector<Index>& axes, const std::vector<Array>& given) const {
  std::vector<Array> arrays;
  arrays.reserve(views_.size());
  std::vector<Index> bounds(buffers_ + 1);  // each buffer's size, and then its offset
  for (const View& view : views_) {
    Array& array = arrays.emplace_back(shaped(view, axes));
    if (view.place == View::buffer) {
      const Index bytes = round_up(array.size() * bytes_of(view.dtype), cache_line);
      bounds[view.number + 1] = std::max(bounds[view.number + 1], bytes);
    } else {
      point_at(array, (view.place == View::weight ? weights_ : given).at(view.number));
    }
  }
  for (Index buffer = 0; buffer < buffers_; ++buffer) bounds[buffer + 1] += bounds[buffer];
  const Scratch memory(bounds.back());
  for (std::size_t at = 0; at < views_.size(); ++at) {
    if (views_[at].place != View::buffer) continue;
    arrays[at].data = memory.as<char>() + bounds[views_[at].number];
  }
  const OwnThreads own_threads;
  for (const Step& step : steps_) step(threads, arrays.data());
}

}  // namespace pyqa
