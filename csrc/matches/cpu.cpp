// Which words a question and its passage have in common.
#include "common/ops.h"
#include "common/rows.h"

namespace pyqa::PYQA_ISA {
namespace {

constexpr Index context_features = 3;

}  // namespace

void word_matches(int, In keys_array, In passages_array, In passage_of, In questions_array,
                  In context_lengths, In question_lengths, Out of_context, Out of_question) {
  const Index batch = questions_array.shape[0], words = keys_array.shape[0];
  const Index passage_count = passages_array.shape[0], n = passages_array.shape[1];
  const Sequences contexts(context_lengths, "context_lengths", batch, n);
  const Sequences asked(question_lengths, "question_lengths", batch, questions_array.shape[1]);
  const auto passage_numbers = passage_of.checked_integers("passage_of", batch, passage_count - 1);
  const Rows<std::int32_t> keys{keys_array.checked<std::int32_t>("keys", {words, 2}), 2};
  const Rows<Index> passages{passages_array.checked<Index>("passages", {passage_count, n}), n};
  const Rows<Index> questions{questions_array.checked<Index>("questions", {batch, asked.steps}),
                              asked.steps};
  const auto keys_of = [&](Index word) {
    require(word >= 0 && word < words, "a word", "has no keys");
    return keys[word];
  };
  with_element_type(of_context.dtype, [&](auto element) {
    using T = decltype(element);
    const Rows<T> context_rows = contexts.checked<T>(of_context, "of_context", context_features);
    const Rows<T> question_rows = asked.checked<T>(of_question, "of_question", 1);
    const Tile<std::int32_t> texts(2, n);  // the passage's keys of each kind
    const Tile<float> counts(2, n), joined(1, std::max(n * context_features, asked.steps));
    const auto equal = [&](Index kind, Index at, std::int32_t key) PYQA_INLINE_LAMBDA {
      return (Ints)load(reinterpret_cast<const float*>(texts[kind] + at)) == key;
    };
    for (Index row = 0; row < batch; ++row) {
      const Index length = contexts.lengths[row];
      for (Index at = 0; at < padded(length); ++at) {
        const std::int32_t* own = at < length ? keys_of(passages[passage_numbers[row]][at]) : 0;
        for (Index kind = 0; kind < 2; ++kind) texts[kind][at] = own ? own[kind] : -1;
      }
      zero_rows(counts, 0, 2);
      zero(joined.data, asked.steps);
      for (Index step = 0; step < asked.lengths[row]; ++step) {
        const std::int32_t* own = keys_of(questions[row][step]);
        Floats found{};
        for (Index at = 0; at < length; at += lanes) found += equal(0, at, own[0]) ? 1.f : 0.f;
        found = sum_of_lanes(found);
        joined.data[step] = found[0] > 0;
        for (Index at = 0; at < length; at += lanes) {
          store(counts[0] + at, equal(0, at, own[0]) ? found : load(counts[0] + at));
          store(counts[1] + at, equal(1, at, own[1]) ? splat(1) : load(counts[1] + at));
        }
      }
      copy_row(asked.of(row, question_rows).data, joined.data, asked.steps);
      zero(joined.data, n * context_features);
      for (Index at = 0; at < length; ++at) {
        float* features = joined.data + at * context_features;
        features[0] = counts[0][at] > 0;
        features[1] = counts[1][at];
        features[2] = features[0] / std::max(counts[0][at], 1.f);
      }
      copy_row(contexts.of(row, context_rows).data, joined.data, n * context_features);
    }
  });
}

}  // namespace pyqa::PYQA_ISA
