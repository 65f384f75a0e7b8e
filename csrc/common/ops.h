// Every native op's signature. Ops check all their arguments and fill the arrays given last.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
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

using lstm_forward = void(int threads, In x, In lengths, InList weights, Index shares, Out output,
                          OptionalOut slopes);
using lstm_backward = void(int threads, In x, In lengths, InList weights, Index shares, In output,
                           In slopes, In grad_output, OutList grad_x, OutList grad_weights);

using attention_forward = void(int threads, In queries, In keys, In values, In query_lengths,
                               In key_lengths, Index heads, float scale, Out output);
using attention_backward = void(int threads, In queries, In keys, In values, In query_lengths,
                                In key_lengths, Index heads, float scale, In grad_output,
                                Out grad_queries, Out grad_keys, Out grad_values);

using coattention_softmax_forward = void(int threads, In affinity, In context_lengths,
                                         In question_lengths, Out over_question, Out over_context);
using coattention_softmax_backward = void(int threads, In over_question, In over_context,
                                          In grad_over_question, In grad_over_context,
                                          In context_lengths, In question_lengths,
                                          Out grad_affinity);

// `context` and `question` each list the values, then the keys if they are another array.
using coattention_forward = void(int threads, InList context, InList question, In context_lengths,
                                 In question_lengths, Out attended, Out coattended, Out summaries);
using coattention_backward = void(int threads, InList context, InList question, In context_lengths,
                                  In question_lengths, In summaries, In grad_attended,
                                  In grad_coattended, OutList grad_context, OutList grad_question);

// Each term is two numbers in `terms`: an input, and the input that multiplies it or -1.
using linear_forward = void(int threads, InList inputs, const std::vector<Index>& terms, In lengths,
                            In weight, OptionalIn bias, const std::string& activation, Out output,
                            OptionalOut slopes);
using linear_backward = void(int threads, InList inputs, const std::vector<Index>& terms,
                             In lengths, In weight, OptionalIn slopes, In grad_output,
                             OutList grad_inputs, Out grad_weight, Out grad_bias);

using add_norm_forward = void(int threads, InList terms, const std::vector<float>& scales,
                              In lengths, OptionalIn weight, OptionalIn bias, Out output,
                              OptionalOut gains);
using add_norm_backward = void(int threads, In output, In gains, const std::vector<float>& scales,
                               In lengths, In grad_output, OutList grad_terms);

using point_forward = void(int threads, In pointers, In x, In lengths, Out scores);
using point_backward = void(int threads, In pointers, In x, In lengths, In grad_scores,
                            Out grad_pointers, Out grad_x);

using maxout_forward = void(int threads, In x, In shifts, In lengths, Index pool, Out output,
                            OptionalOut winners);
using maxout_backward = void(int threads, In winners, In lengths, Index pool, In grad_output,
                             Out grad_x, Out grad_shifts);

// A table's `steps` multiply its rows.
using take_rows = void(int threads, In table, OptionalIn steps, In numbers, Out output);
using embedding_bag = void(int threads, In table, In numbers, In offsets, float power,
                           OptionalIn centre, Out output);
using scale = void(int threads, In x, float factor, Out output);
using fill = void(int threads, Index value, Out output);

using word_matches = void(int threads, In keys, In passages, In passage_of, In questions,
                          In context_lengths, In question_lengths, Out of_context, Out of_question);
using span_logits = void(int threads, In scores, In lengths, Out start, Out end, Out no_answer);

using pack_int8 = void(int threads, In weight, OptionalIn steps, Index parts, Index levels,
                       Out packed);
using orthogonalise = void(int threads, InList matrices, bool in_bfloat16, OutList results);

}  // namespace signature

// clang-format off
#define PYQA_CPU_OPS(OP) \
  OP(best_spans) \
  OP(lstm_forward) \
  OP(lstm_backward) \
  OP(attention_forward) \
  OP(attention_backward) \
  OP(coattention_softmax_forward) \
  OP(coattention_softmax_backward) \
  OP(coattention_forward) \
  OP(coattention_backward) \
  OP(linear_forward) \
  OP(linear_backward) \
  OP(add_norm_forward) \
  OP(add_norm_backward) \
  OP(point_forward) \
  OP(point_backward) \
  OP(maxout_forward) \
  OP(maxout_backward) \
  OP(take_rows) \
  OP(embedding_bag) \
  OP(scale) \
  OP(fill) \
  OP(word_matches) \
  OP(span_logits) \
  OP(pack_int8) \
  OP(orthogonalise)
// clang-format on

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
