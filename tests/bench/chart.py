"""Draws the wide sections' results into docs/performance.svg, and prints them as a table."""

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.measure import Cost
from bench.wide import FORMATS, INPUTS, WAYS, WAYS_OF_COMMANDS, read_results
from support import ROOT

DRAWN_COMMANDS = ("copy", "verify", "export", "import")
MARKERS = "osD^*"
TICKS = (0.5, 1, 2, 5, 20, 200)


def ratio(pair):
    ours, stock = (Cost(*each) for each in pair)
    return stock.seconds / ours.seconds


def draw(results):
    names = [name for name in INPUTS if name in results]
    figure = Figure(figsize=(11, 4), layout="constrained")
    panels = figure.subplots(1, len(DRAWN_COMMANDS), sharex=True, sharey=True)
    for panel, command in zip(panels, DRAWN_COMMANDS, strict=True):
        for way, marker in zip(WAYS, MARKERS, strict=True):
            pairs = [results[name].get(command, {}).get(way) for name in names]
            ratios = [ratio(pair) if pair else float("nan") for pair in pairs]
            panel.plot(ratios, [INPUTS[name].title for name in names], marker, label=way, alpha=0.8)
        panel.set(title=command, xscale="log")
        panel.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
        panel.minorticks_off()
        panel.axvline(1, color="black", linewidth=1)
        panel.grid(alpha=0.3)
    panels[0].invert_yaxis()
    figure.supxlabel("The stock tool's time over hbferry's; right of the line, hbferry is faster")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(WAYS))
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hbferry"}):
        figure.savefig(ROOT / "docs/performance.svg", metadata={"Date": None, "Creator": None})


def describe(pair):
    if pair is None:
        return ""
    shown = (
        f"{ratio(pair):.0f}"
        if ratio(pair) >= 10
        else f"{ratio(pair):.2f}"
        if ratio(pair) < 1.2
        else f"{ratio(pair):.1f}"
    )
    return shown if ratio(pair) >= 1 else f"**{shown}**"


def print_table(results):
    ways = WAYS + FORMATS
    print(
        "| Input | Job | Stock, s | "
        + " | ".join(f"`{way}`" if not way[0].isupper() else way for way in ways)
        + " | Most MB |"
    )
    print("|---" * (len(ways) + 4) + "|")
    for name, given in INPUTS.items():
        commands = [command for command in WAYS_OF_COMMANDS if command in results.get(name, {})]
        for command in commands:
            pairs = results[name][command]
            stock = sorted(Cost(*stock).seconds for _, stock in pairs.values())
            seconds = " to ".join(dict.fromkeys(f"{each:.0f}" for each in (stock[0], stock[-1])))
            memory = max(Cost(*ours).peak_mb for ours, _ in pairs.values())
            cells = [given.title if command == commands[0] else "", command, seconds]
            print(
                "| "
                + " | ".join([*cells, *(describe(pairs.get(way)) for way in ways), f"{memory:.0f}"])
                + " |"
            )


if __name__ == "__main__":
    draw(read_results())
    print_table(read_results())
