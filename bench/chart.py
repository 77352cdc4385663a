"""The rates that have Hypercore as their reference, as a chart."""

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

ROWS = {
    "append_batch": "Append (raw log)",
    "scan": "Read in order (raw log)",
    "first_sync": "First sync (raw log)",
    "sparse_sync": "Sync 1 channel of 100 (raw log)",
    "messages_sync": "Sync messages, with views and search",
}
SIDES = (
    ("ours", "Kithmesh", "#1f6feb", -0.2),
    ("reference", "Hypercore (raw, dense)", "#9aa4af", 0.2),
)


def draw(results, path):
    shown = {label: results[name] for name, label in ROWS.items() if name in results}
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    for side, name, colour, shift in SIDES:
        rates = [result[side] for result in shown.values()]
        bars = axes.barh(
            [n + shift for n in range(len(rates))], rates, 0.38, color=colour, label=name
        )
        if side == "ours":
            axes.bar_label(bars, [f" {result['ratio']:.1f}x" for result in shown.values()])
    axes.set_yticks(range(len(shown)), shown)
    axes.set(xscale="log", xlabel="entries a second, on a logarithmic scale", xlim=(1e3, 3e7))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "kithmesh"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
