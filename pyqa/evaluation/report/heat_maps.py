"""Figures about one question."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pyqa.evaluation.report.charts import label
from pyqa.evaluation.report.outcomes import Outcome
from pyqa.reader.inspection import Inspection

GOLD, PREDICTED = "#1a7f37", "#c2410c"
_ATTENTION_WORDS, _SPAN_WORDS, _QUESTION_WORDS = 80, 50, 40  # the most whose labels can be read


def attention(seen: Inspection, outcome: Outcome) -> Figure:
    marks = _marks(seen, outcome)
    shown = _shown(len(seen.passage), marks, _ATTENTION_WORDS)
    heights = [1.5 + 0.16 * min(len(weights), _QUESTION_WORDS) for _, weights in seen.attention]
    figure = Figure((11, sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (model, weights) in zip(panels, seen.attention, strict=True):
        count = min(len(weights), _QUESTION_WORDS)
        image = axes.imshow(
            weights[:count, shown], "Blues", PowerNorm(0.5, 0), aspect="auto", interpolation="none"
        )
        _write_words(axes.xaxis, seen.passage, shown, marks, rotation=90)
        _write_words(axes.yaxis, seen.rows_of(weights), range(count), {})
        title = "Attention" if len(heights) == 1 else f"Attention of {label(model, 60)}"
        axes.set_title(title, parse_math=False)
        figure.colorbar(image, pad=0.01, aspect=12)
    return figure


def spans(seen: Inspection, outcome: Outcome) -> Figure:
    marks = _marks(seen, outcome)
    shown = _shown(len(seen.passage), marks, _SPAN_WORDS)
    figure = Figure((8, 7), layout="constrained")
    axes = figure.subplots()
    part = seen.span_probabilities[np.ix_(shown, shown)]
    image = axes.imshow(part, "Blues", PowerNorm(0.3, 0, 1), interpolation="none")
    for (colour, words), size in zip(marks.items(), (2.0, 1.4), strict=False):
        if words[0] in shown and words[-1] in shown:
            corner = words[-1] - shown.start - size / 2, words[0] - shown.start - size / 2
            axes.add_patch(Rectangle(corner, size, size, fill=False, color=colour, linewidth=1.5))
    _write_words(axes.xaxis, seen.passage, shown, marks, rotation=90)
    _write_words(axes.yaxis, seen.passage, shown, marks)
    axes.set(title="Span probabilities", xlabel="end", ylabel="start")
    figure.colorbar(image, pad=0.01, ticks=[0, 0.001, 0.01, 0.1, 0.5, 1], format="%g")
    return figure


def _marks(seen: Inspection, outcome: Outcome) -> dict[str, range]:
    """Maps the predicted and gold colours to the words of those spans within the window."""
    marks = {
        colour: range(
            seen.ends.searchsorted(span.start, "right"), seen.starts.searchsorted(span.end)
        )
        for colour, span in ((PREDICTED, outcome.answer), (GOLD, outcome.gold))
        if span
    }
    return {colour: words for colour, words in marks.items() if words}


def _shown(length: int, marks: dict[str, range], most: int) -> range:
    """Chooses the words to show: around both spans, or the first if they are too far apart."""
    spans = list(marks.values()) or [range(1)]
    first, stop = min(span.start for span in spans), max(span.stop for span in spans)
    if stop - first > most:
        first, stop = spans[0].start, min(spans[0].stop, spans[0].start + most)
    start = max(0, min((first + stop - most) // 2, length - most))
    return range(start, min(start + most, length))


def _write_words(
    axis: Axis, words: list[str], shown: range, marks: dict[str, range], rotation: int = 0
) -> None:
    texts = [label(words[at], 16) for at in shown]
    axis.set_ticks(range(len(shown)), texts, fontsize=7.5, rotation=rotation, parse_math=False)
    for at, text in zip(shown, axis.get_ticklabels(), strict=True):
        for colour, marked in marks.items():
            if at in marked:
                text.set(color=colour, fontweight="bold")
