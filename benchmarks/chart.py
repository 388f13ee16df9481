"""Draw the figures of one comparison.

python benchmarks/compare.py chats.jsonl --window 8000 --json > run.json
python benchmarks/chart.py run.json chart.png
"""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure

OURS, THEIRS = "#0072B2", "#B0B7BF"


def draw(figures: dict[str, dict[str, float]]) -> Figure:
    names, rows = list(figures), figures.values()
    panels = {
        "Needed values missing from the request": (
            [row["values_missed"] / max(row["values"], 1) for row in rows],
            "{:.1%}",
        ),
        "Cost of a call, in input tokens": ([row["cost_per_call"] for row in rows], "{:,.0f}"),
    }
    figure = Figure(figsize=(9, 0.6 + 0.4 * len(names)), layout="constrained")
    colours = [OURS if name == "ctxbudget" else THEIRS for name in names]
    for axes, title in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        values, form = panels[title]
        axes.bar_label(axes.barh(names, values, color=colours), fmt=form, padding=3)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set(xticks=[], xlim=(0, 1.15 * max(values) or 1), ylim=(len(names) - 0.5, -0.5))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("figures", type=Path, help="what compare.py --json printed")
    parser.add_argument("image", type=Path)
    options = parser.parse_args()
    draw(json.loads(options.figures.read_text())).savefig(options.image, dpi=110)
