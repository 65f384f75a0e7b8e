// A network as a list of op calls, which runs on any batch without Python.
#pragma once

#include <functional>
#include <optional>
#include <tuple>
#include <vector>

#include "common/array.h"

namespace pyqa {

// An array as the steps see it. The arrays in one buffer take turns with its memory.
struct View {
  enum Place { weight, given, buffer };

  Place place;
  Index number;  // among the weights, the arrays given to a run, or the buffers
  DType dtype;
  std::vector<Index> shape;  // a size, or ~axis for a size that depends on the batch
};

// Calls one op, given the array of each view.
using Step = std::function<void(int threads, const Array* arrays)>;

class Plan {
 public:
  // The first views are a run's inputs, which set the sizes of the axes, and then its outputs.
  Plan(std::vector<Array> weights, std::vector<View> views, Index inputs, Index outputs,
       std::vector<Step> steps);

  // Each axis's size for these inputs.
  std::vector<Index> axes_of(const std::vector<Array>& inputs) const;

  // The outputs' types and shapes, with no memory.
  std::vector<Array> outputs_for(const std::vector<Index>& axes) const;

  // `given` holds the inputs and then the outputs. Any number of threads may run a plan at once.
  void run(int threads, const std::vector<Index>& axes, const std::vector<Array>& given) const;

 private:
  const std::vector<Array> weights_;
  const std::vector<View> views_;
  const Index inputs_, outputs_;
  const std::vector<Step> steps_;
  Index axes_ = 0, buffers_ = 0;
};

// How a step keeps an op's argument: an array as its view's number, and anything else as it is.
template <class T>
struct Argument {
  using Kept = T;
  static bool fits(const Kept&, Index) { return true; }
  static const T& of(const Kept& kept, const Array*) { return kept; }
};

template <>
struct Argument<Array> {
  using Kept = Index;
  static bool fits(Kept view, Index views) { return view >= 0 && view < views; }
  static const Array& of(Kept view, const Array* arrays) { return arrays[view]; }
};

template <>
struct Argument<std::optional<Array>> {
  using Kept = std::optional<Index>;
  static bool fits(Kept view, Index views) { return !view || Argument<Array>::fits(*view, views); }
  static std::optional<Array> of(Kept view, const Array* arrays) {
    return view ? std::optional(arrays[*view]) : std::nullopt;
  }
};

template <>
struct Argument<std::vector<Array>> {
  using Kept = std::vector<Index>;
  static bool fits(const Kept& list, Index views) {
    for (Index view : list) {
      if (!Argument<Array>::fits(view, views)) return false;
    }
    return true;
  }
  static std::vector<Array> of(const Kept& list, const Array* arrays) {
    std::vector<Array> found;
    found.reserve(list.size());
    for (Index view : list) found.push_back(arrays[view]);
    return found;
  }
};

// `read(tuple)` fills the tuple with the op's arguments, as they are kept.
template <class... Parameters, class Read>
Step make_step(void (*op)(int, Parameters...), Index views, const Read& read) {
  std::tuple<typename Argument<std::decay_t<Parameters>>::Kept...> arguments;
  read(arguments);
  const auto fit = [&](const auto&... kept) {
    return (Argument<std::decay_t<Parameters>>::fits(kept, views) && ...);
  };
  require(std::apply(fit, arguments), "a step", "names an array that the plan does not have");
  return [op, arguments](int threads, const Array* arrays) {
    const auto call = [&](const auto&... kept) {
      op(threads, Argument<std::decay_t<Parameters>>::of(kept, arrays)...);
    };
    std::apply(call, arguments);
  };
}

}  // namespace pyqa
