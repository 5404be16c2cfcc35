"""A run's losses and validation scores, as a CSV file and a plot."""

import csv
from collections.abc import Sequence
from pathlib import Path

from models.files import replacing

# Has "step" and "crops", then names that end in " loss" or start with "AP". Any may be absent.
Row = dict[str, float]


def write_csv(rows: Sequence[Row], path: Path) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, _columns(rows))
        writer.writeheader()
        writer.writerows({name: round(value, 4) for name, value in row.items()} for row in rows)


def write_plot(rows: Sequence[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = _columns(rows)
    panels = {"loss": [name for name in columns if name.endswith(" loss")]}
    if scores := [name for name in columns if name.startswith("AP")]:
        # Past ten classes, colours repeat and the legend hides the lines. The mean comes first.
        panels["validation AP"] = scores if len(scores) <= 10 else scores[:1]
    figure = Figure((5.5 * len(panels), 4), layout="constrained")
    for i, (title, names) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), i, xlabel="crops", ylabel=title)
        for name in names:
            points = [(row["crops"], row[name]) for row in rows if name in row]
            axes.plot(*zip(*points, strict=True), marker=".", label=name.replace("$", r"\$"))
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(path) as scratch:
        figure.savefig(scratch)


def _columns(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))
