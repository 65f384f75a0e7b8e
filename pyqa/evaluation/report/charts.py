"""Figures about a whole file of questions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from pyqa.evaluation.calibration import calibration_bins, calibration_error, is_right
from pyqa.evaluation.report.history import History
from pyqa.evaluation.report.outcomes import Group, Outcome
from pyqa.text.words import count_words

DARK, LIGHT = "#1f5fa8", "#9cc3e6"
_WIDTH, _MOST_BARS = 11, 40


def scores(groups: Mapping[str, Sequence[Group]]) -> Figure:
    figure, panels = _panels(len(groups), _WIDTH, 3.6)
    for axes, (title, rows) in zip(panels, groups.items(), strict=True):
        places = np.arange(len(rows))
        axes.barh(places - 0.2, [row.exact for row in rows], 0.4, color=LIGHT)
        axes.barh(places + 0.2, [row.f1 for row in rows], 0.4, color=DARK)
        axes.set_yticks(places, [f"{row.name} ({row.questions:,})" for row in rows])
        axes.set(title=title, xlim=(0, 100), ylim=(max(len(rows), 1) - 0.4, -0.6))
    figure.legend(
        [Patch(color=LIGHT), Patch(color=DARK)],
        ["Exact match", "F1"],
        loc="outside lower center",
        ncols=2,
        frameon=False,
    )
    return figure


def lengths(outcomes: Sequence[Outcome]) -> Figure:
    counts = {
        "Questions": [count_words(o.example.question) for o in outcomes],
        "Passages": [o.passage_words for o in outcomes],
        "Gold answers": [count_words(o.gold.text) for o in outcomes if o.gold],
        "Predicted answers": [count_words(o.answer.text) for o in outcomes if o.answer],
    }
    figure, panels = _panels(len(counts), _WIDTH, 2.6)
    tops = [max(values, default=1) for values in counts.values()]
    tops[2:] = [max(tops[2:])] * 2  # The two kinds of answer share their scales.
    panels[3].sharey(panels[2])
    for axes, (title, values), top in zip(panels, counts.items(), tops, strict=True):
        step = top // _MOST_BARS + 1
        axes.hist(values, (np.arange(0, top + step + 1, step) - 0.5).tolist(), color=DARK)
        axes.set(title=title, xlabel="words")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def calibration(outcomes: Sequence[Outcome]) -> Figure:
    answered = [(o.answer.score, is_right(o.answer.text, o.example)) for o in outcomes if o.answer]
    bins = calibration_bins(answered)
    figure, (curve, counts) = _panels(2, _WIDTH, 3.2)
    curve.plot([0, 1], [0, 1], color="grey", linestyle=":")
    curve.plot([b.score for b in bins], [b.share_right for b in bins], "o-", color=DARK)
    title = f"Expected calibration error {calibration_error(bins):.3f}" if bins else "No answers"
    curve.set(title=title, xlabel="score", ylabel="share right")
    by_result = [
        [score for score, right in answered if right == wanted] for wanted in (True, False)
    ]
    counts.hist(
        by_result, 20, range=(0, 1), stacked=True, color=[DARK, LIGHT], label=["right", "wrong"]
    )
    counts.set(title="Answers by score", xlabel="score")
    counts.legend(frameon=False)
    return figure


def curves(histories: Sequence[tuple[str, History]]) -> Figure:
    figure, (of_loss, of_scores) = _panels(2, _WIDTH, 3.2)
    lines = []
    for number, (_, history) in enumerate(histories):
        for axes, measure, style in (
            (of_loss, "loss", "-"),
            (of_scores, "f1", "o-"),
            (of_scores, "exact_match", "o:"),
        ):
            points = np.reshape(history.get(measure, []), (-1, 2))
            lines += axes.plot(*points.T, style, color=f"C{number}")
    of_loss.set(title="Training loss", xlabel="step")
    of_scores.set(title="Dev F1, and exact match (dotted)", xlabel="step", xlim=of_loss.get_xlim())
    legend = of_loss.legend(lines[::3], [label(name, 50) for name, _ in histories], frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def label(text: str, longest: int) -> str:
    """Shortens a user's text for a figure, and replaces characters that SVG cannot hold."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def _panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, panels
