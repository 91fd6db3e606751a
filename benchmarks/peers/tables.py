"""Figures to Markdown."""

from collections.abc import Iterator, Sequence

from benchmarks.peers.cases import CROSSWARD, Case
from benchmarks.peers.contenders import Figures

Results = dict[str, dict[str, Figures]]
"""By case, then contender."""


def figures_table(cases: dict[str, Case], results: Results) -> str:
    header = ("Case", "Contender", "Whole, s", "Imports, s", "Training, s", "All else, s")
    rows = [
        (
            name,
            contender,
            *(f"{s:.2f}" for s in (own.whole, own.imports, own.training, own.all_else)),
            f"{own.memory / 1e6:,.0f}",
            f"{'accuracy' if case.work.images else 'AUC'} {own.quality:.3f}",
        )
        for name, case in cases.items()
        for contender, own in results[name].items()
    ]
    return _markdown((*header, "Peak MB", "Held out"), rows)


def ratios_table(cases: dict[str, Case], results: Results) -> str:
    rows = [(name, *row) for name, case in cases.items() for row in _ratios(case, results[name])]
    return _markdown(("Case", "Contender", "Measure", "Speed-up", "Target"), rows)


def _ratios(case: Case, figures: dict[str, Figures]) -> Iterator[tuple[str, ...]]:
    for contender, targets in case.targets.items():
        for measure in case.measures:
            own = figures[contender].seconds(measure)
            ratios = {peer: figures[peer].seconds(measure) / own for peer in case.peers}
            shown = ", ".join(f"{ratio:.2f}x {peer}" for peer, ratio in ratios.items())
            yield contender, measure, shown, _verdict(ratios[case.peers[0]], targets.get(measure))
    if case.all_else_under_training:
        ratio = figures[CROSSWARD].training / figures[CROSSWARD].all_else
        yield CROSSWARD, "all else", f"{ratio:.2f}x (training / all else)", _verdict(ratio, 1)


def _verdict(ratio: float, target: float | None) -> str:
    return "" if target is None else f"{target:g}x: {'met' if ratio >= target else 'MISSED'}"


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
