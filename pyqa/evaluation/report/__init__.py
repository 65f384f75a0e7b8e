"""Where and why a reader fails, as figures and as one HTML page."""

import base64
import io
import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from pyqa.datasets.examples import Dataset
from pyqa.errors import PyqaError
from pyqa.evaluation.abstaining import score_abstaining
from pyqa.evaluation.predictions import predict_examples
from pyqa.evaluation.report import charts, heat_maps
from pyqa.evaluation.report.excerpt import excerpt
from pyqa.evaluation.report.history import read_history
from pyqa.evaluation.report.outcomes import Outcome, by_group, outcomes_of, worst
from pyqa.io.outputs import check_output, write_output
from pyqa.io.surrogates import encodable
from pyqa.reader.ensemble import members_of
from pyqa.reader.inspection import Inspection, inspect
from pyqa.reader.reader import Reader

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), autoescape=True, undefined=jinja2.StrictUndefined
)


class Report:
    """A reader's results on a dataset, which it answers once. Charts are Matplotlib figures."""

    def __init__(self, reader: Reader, dataset: Dataset) -> None:
        self._reader, self._source = reader, dataset.name
        guesses = predict_examples(reader, dataset.examples, source=dataset.name)
        self._outcomes = outcomes_of(dataset, guesses)
        self._abstaining = score_abstaining(dataset.examples, guesses, dataset.is_squad2)
        self._by_id = {outcome.example.id: outcome for outcome in self._outcomes}

    def scores(self) -> Figure:
        """Plots exact match and F1 by question word, answer kind, and answer and passage length."""
        return charts.scores(by_group(self._outcomes))

    def lengths(self) -> Figure:
        return charts.lengths(self._outcomes)

    def calibration(self) -> Figure:
        return charts.calibration(self._outcomes)

    def curves(self) -> Figure | None:
        """Plots the loss and dev scores during training, if the model's folder has its log."""
        logs = [
            (member.name, read_history(member.folder)) for member in members_of(self._reader.scorer)
        ]
        histories = [(name, history) for name, history in logs if history]
        return charts.curves(histories) if histories else None

    def attention(self, id: str | int) -> Figure | None:
        """Plots each question word's attention to the passage, if the model has attention."""
        outcome, seen = self._inspect(id)
        return heat_maps.attention(seen, outcome) if seen and seen.attention else None

    def spans(self, id: str | int) -> Figure | None:
        """Plots the probability of each start and end, if the passage has words."""
        outcome, seen = self._inspect(id)
        return heat_maps.spans(seen, outcome) if seen else None

    def html(self, examples: Iterable[str | int] | None = None, errors: int = 20) -> str:
        """Renders the page, listing the worst `errors`.

        It has heat maps for the ids in `examples`, or by default for two errors and a right answer.
        """
        if examples is None:
            right = [outcome for outcome in self._outcomes if outcome.match.exact]
            chosen = worst(self._outcomes, 2) + right[:1]
        else:
            ids = [examples] if isinstance(examples, str | int) else examples
            chosen = list(map(self._outcome, ids))
        return _TEMPLATES.get_template("page.html").render(
            report=self,
            model=encodable(self._reader.scorer.name),
            source=encodable(Path(self._source).name),
            outcomes=self._outcomes,
            abstaining=self._abstaining,
            threshold=self._reader.threshold,
            groups=by_group(self._outcomes),
            errors=worst(self._outcomes, errors),
            chosen=chosen,
            excerpt=excerpt,
            data_url=_data_url,
        )

    def save(
        self,
        path: str | PathLike[str],
        examples: Iterable[str | int] | None = None,
        errors: int = 20,
    ) -> None:
        check_output(Path(path), inputs=[Path(self._source)])
        write_output(Path(path), self.html(examples, errors))

    def _outcome(self, id: str | int) -> Outcome:
        if str(id) not in self._by_id:
            raise PyqaError(f"{self._source}: no question has the id {str(id)!r}")
        return self._by_id[str(id)]

    def _inspect(self, id: str | int) -> tuple[Outcome, Inspection | None]:
        outcome = self._outcome(id)
        example, focus = outcome.example, outcome.answer or outcome.gold
        offset = focus.start if focus else 0
        return outcome, inspect(self._reader, example.question, example.context, offset)


def _data_url(figure: Figure) -> str:
    """Encodes a figure as SVG. Text stays text, as browsers' fonts cover more scripts."""
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
