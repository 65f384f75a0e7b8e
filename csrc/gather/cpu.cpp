// The gradient of taking rows by number: each row's copies, summed in float32 in a fixed order.
#include "common/ops.h"
#include "common/rows.h"

#include <numeric>

namespace pyqa::PYQA_ISA {

void sum_rows(int threads, In rows, In destinations, Out sums) {
  with_element_type(rows.dtype, [&](auto element) {
    using T = decltype(element);
    const Index count = rows.shape[0], width = rows.shape[1], targets = sums.shape[0];
    const Rows<T> source{rows.checked<T>("rows", {count, width}), width};
    const Rows<T> result{sums.checked<T>("sums", {targets, width}), width};
    const std::vector<Index> goals =
        destinations.checked_integers("rows' numbers", count, targets - 1);

    // A counting sort: the rows for target t end up at order[starts[t]] to order[starts[t + 1]].
    std::vector<Index> starts(targets + 1), order(count);
    for (Index goal : goals) ++starts[goal];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (Index row = count - 1; row >= 0; --row) order[--starts[goals[row]]] = row;

    constexpr Index piece = 2048, elements_per_task = 1 << 15;
    const Index tasks = std::min(targets, 1 + count * width / elements_per_task);
    parallel_for(tasks, threads, [&](Index task) {
      float sum[piece];
      for (Index target = targets * task / tasks; target < targets * (task + 1) / tasks; ++target) {
        for_blocks(width, piece, [&](Index first, Index size) {
          zero(sum, size);
          for (Index at = starts[target]; at < starts[target + 1]; ++at) {
            add_row(sum, source[order[at]] + first, size);
          }
          copy_row(result[target] + first, sum, size);
        });
      }
    });
  });
}

}  // namespace pyqa::PYQA_ISA
