"""The results as a Markdown table. `python bench/report.py RESULTS CHART` draws them."""

import json
import sys
from pathlib import Path

import torch
from cpuinfo import get_cpu_info

from pyqa.nn.hardware import choose_hardware


def describe_machine(device):
    hardware = choose_hardware(device)
    on_gpu = hardware.device.type == "cuda"
    name = torch.cuda.get_device_name() if on_gpu else get_cpu_info()["brand_raw"]
    return f"{name}, {str(hardware).rpartition(' in ')[0]}, torch {torch.__version__}"


def ratio(row):
    return row["peers"][row["peer"]] / row["seconds"]


def updated(saved, new):
    """The saved results, with the new rows in place of those for the same op and case.

    A row that was timed on another machine than the saved one names its own.
    """
    origin = {} if new["machine"] == saved["machine"] else {"machine": new["machine"]}
    cases = _by_case(saved["rows"]) | _by_case(row | origin for row in new["rows"])
    return saved | {"rows": [row for rows in cases.values() for row in rows]}


def _by_case(rows):
    cases = {}
    for row in rows:
        case, _, _scores = row["case"].partition(": ")
        cases.setdefault((row["op"], case), []).append(row)
    return cases


def _machines(results):
    others = (row["machine"] for row in results["rows"] if "machine" in row)
    return "\n".join(dict.fromkeys([results["machine"], *others]))


def table(results):
    heads = ["Op", "Case", "pyqa", "Fastest peer", "Ratio", "Peak MB (peer)", "Share of limit"]
    lines = [heads, *map(_cells, results["rows"])]
    widths = [max(len(line[column]) for line in lines) for column in range(len(heads))]
    lines.insert(1, ["-" * width for width in widths])
    text = [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines]
    return "\n".join([_machines(results), "", *text])


def _cells(row):
    return [
        row["op"],
        row["case"],
        _duration(row["seconds"]),
        f"{_duration(row['peers'][row['peer']])} {row['peer']}",
        f"{ratio(row):.2f}x",
        f"{row['megabytes']:.0f} ({row['peer_megabytes']:.0f})" if "megabytes" in row else "",
        f"{row['share_of_limit']:.0%} of {row['limit']}" if "limit" in row else "",
    ]


def _duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6)):
        if seconds * scale >= 0.9995 or unit == "µs":
            return f"{seconds * scale:.3g} {unit}"


def _goes_backward(row):
    return "backward" in row["case"] or row["op"] == "train"


def _line(row):
    if row["op"] == "train":
        return f"train against {row['peer']}"
    return f"{row['op']} against {row['peer_model']}" if "peer_model" in row else row["op"]


def draw(results, path):
    """One line per op, or per reader and peer, with a dot for each of its cases."""
    from matplotlib.figure import Figure

    lines = list(dict.fromkeys(map(_line, results["rows"])))
    figure = Figure(figsize=(8, 1.3 + 0.42 * len(lines)), layout="constrained")
    axes = figure.subplots()
    for label, marker, shift in (("forward", "o", -0.13), ("forward and backward", "D", 0.13)):
        rows = [row for row in results["rows"] if _goes_backward(row) == (shift > 0)]
        heights = [lines.index(_line(row)) + shift for row in rows]
        axes.scatter(list(map(ratio, rows)), heights, 18, marker=marker, alpha=0.7, label=label)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 3, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.set_yticks(range(len(lines)), lines)
    axes.invert_yaxis()
    axes.set_xlabel("Speed against the fastest peer, at each size and precision")
    axes.set_title(_machines(results), fontsize=10)
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2])
