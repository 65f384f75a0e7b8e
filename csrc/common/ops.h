// Every native op's signature. Ops check all their arguments and fill the arrays given last.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/array.h"

namespace pyqa {

using In = const Array&;
using Out = const Array&;
using OptionalIn = const std::optional<Array>&;
using OptionalOut = const std::optional<Array>&;
using InList = const std::vector<Array>&;
using OutList = const std::vector<Array>&;

namespace signature {

using best_spans = void(int threads, In start_logits, In end_logits, In lengths, Index max_length,
                        Out starts, Out ends, Out scores);

}  // namespace signature

#define PYQA_CPU_OPS(OP) OP(best_spans)

// The ops as built for one instruction set.
struct CpuOps {
#define PYQA_FIELD(name) signature::name* name;
  PYQA_CPU_OPS(PYQA_FIELD)
#undef PYQA_FIELD
};

#ifdef PYQA_ISA
namespace PYQA_ISA {
#define PYQA_DECLARE(name) signature::name name;
PYQA_CPU_OPS(PYQA_DECLARE)
#undef PYQA_DECLARE
}  // namespace PYQA_ISA
#endif

}  // namespace pyqa
