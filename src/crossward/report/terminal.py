"""The answer and the table of schemes, for a terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from crossward.report.answer import answer
from crossward.report.comparison import Comparison
from crossward.report.exposure import Audit
from crossward.report.scoreboard import scoreboard
from crossward.report.tables import Cell, Table
from crossward.results import Results


def summary(results: Results) -> RenderableType:
    table = scoreboard(Comparison(results), Audit(results))
    paragraphs = [_literal(sentence) + Text("\n") for sentence in answer(results)]
    paragraphs += [_literal(f"Check: {own}", "yellow") + Text("\n") for own in results.findings]
    notes = [_literal(f"[{number}] {note}", "dim") for number, note in enumerate(table.notes, 1)]
    return Group(*paragraphs, _grid(table), *notes, _literal(table.caption, "dim"))


def _grid(table: Table) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for position, column in enumerate(table.columns):
        # Folding, because an ellipsis would cut digits off.
        grid.add_column(
            _literal(column),
            justify="right" if table.is_numeric(position) else "left",
            overflow="fold",
        )
    for row in table.rows:
        grid.add_row(*(_cell(cell, table.notes) for cell in row))
    return grid


def _cell(cell: Cell, notes: list[str]) -> Text:
    text = _literal(cell.text, "bold" if cell.strong else "")
    if cell.note:
        text.append(f" [{notes.index(cell.note) + 1}]", "dim")
    if cell.numeric and cell.detail:
        text.append("\n" + cell.detail, "dim")
    return text


def _literal(text: str, style: str = "") -> Text:
    """Names come from the user's files: neither markup nor escape codes in them may act."""
    return Text("".join(char if char.isprintable() else " " for char in text), style)
