"""The tables of docs/benchmarks.md: few, alike, and with each figure once.

A line that sets pg_fastdrop against the stock server goes in its group's table.
All other comparisons share one table at the end.
"""

from __future__ import annotations

from collections import Counter

from .report import markdown
from .results import number
from .runs import Figure

NOTES = {
    "†": "The baseline is the same server with `fastdrop.enabled = off`.",
    "‡": "From one run.",
}


def is_against_stock(figure: Figure) -> bool:
    headings = figure.headings
    return (len(headings) > 1 and headings[-1].startswith("pg_fastdrop")
            and headings[-2].startswith(("Stock", "Switched off")))


def detail(figure: Figure) -> str:
    """What follows our name in the heading, which is usually the size of the pool."""
    return figure.headings[-1].partition(", ")[2]


def amount(figure: Figure, heading: str) -> str:
    """Of a unit such as "ms a table", the label has the rest."""
    return f"{number(figure.value(heading))} {figure.first.unit.split(' ')[0]}"


def label(figure: Figure, runs: int, remark: str = "") -> str:
    remarks = ", ".join(filter(None, [figure.first.unit.partition(" ")[2], remark]))
    switched_off = any(heading.startswith("Switched off") for heading in figure.headings)
    return (figure.first.label + (f" ({remarks})" if remarks else "")
            + " †" * switched_off + " ‡" * (len(figure.runs) < runs))


def against_stock(title: str, figures: list[Figure], runs: int) -> str:
    usual = Counter(map(detail, figures)).most_common(1)[0][0]
    rows = [[f"Work, at {usual}" if usual else "Work", "Stock", "pg_fastdrop", "Ratio"]]
    for figure in figures:
        remark = f"at {detail(figure)}" if detail(figure) not in ("", usual) else ""
        rows.append([label(figure, runs, remark),
                     *(amount(figure, heading) for heading in figure.headings[-2:]),
                     figure.quotient()])
    return f"### {title}\n\n{markdown(rows, range(1, 4))}"


def other_comparisons(figures: list[Figure], runs: int) -> str:
    rows = [["Work", "Baseline", "Measured", "Ratio"]]
    for figure in figures:
        *baseline, subject = (f"{heading}: {amount(figure, heading)}"
                              for heading in figure.headings[-2:])
        rows.append([label(figure, runs), "".join(baseline), subject, figure.quotient()])
    return f"### Other comparisons\n\n{markdown(rows, range(3, 4))}"


def without_repeats(figures: list[Figure]) -> list[Figure]:
    """Leave out a line that only rearranges the samples of earlier ones."""
    seen: set[tuple[str, tuple[float, ...]]] = set()
    kept = []
    for figure in figures:
        columns = {(figure.first.unit, tuple(figure.samples(heading)))
                   for heading in figure.headings}
        # Sizes and counts can be equal by chance, but times cannot.
        if not (columns <= seen and figure.first.unit.split(" ")[0] in ("s", "ms", "µs")):
            kept.append(figure)
        seen |= columns
    return kept


def tables(sections: dict[str, list[Figure]]) -> str:
    """sections has the figures for each title."""
    runs = max(len(figure.runs) for figures in sections.values() for figure in figures)
    parts, others = [], []
    for title, figures in sections.items():
        figures = without_repeats([figure for figure in figures if figure.first.published])
        others += [figure for figure in figures if not is_against_stock(figure)]
        if compared := list(filter(is_against_stock, figures)):
            parts.append(against_stock(title, compared, runs))
    if others:
        parts.append(other_comparisons(others, runs))
    text = "\n\n".join(parts)
    return "\n\n".join([text, *(f"{mark} {note}" for mark, note in NOTES.items() if mark in text)])
