#include "common/ops.h"

namespace pyqa::PYQA_ISA {

#define PYQA_ENTRY(name) name,
extern const CpuOps ops = {PYQA_CPU_OPS(PYQA_ENTRY)};

}  // namespace pyqa::PYQA_ISA
