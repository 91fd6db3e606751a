"""The fast and compact ways of reading give what the plain ones do."""

import numpy as np
import pandas as pd
import pytest

from crossward.data import cells
from crossward.data.delimited import read_delimited
from crossward.data.fractions import Fractions
from crossward.data.numbers import read_numbers
from crossward.data.table import Column

MEASUREMENTS = [f"{value:.4f}" for value in np.linspace(-9, 9, 400)]


@pytest.mark.parametrize("padding", ["", " "])
def test_cells_survive_being_read_in_parts(monkeypatch, padding):
    monkeypatch.setattr(cells, "_BYTES_AT_ONCE", 64)
    monkeypatch.setattr(cells, "_CELLS_AT_ONCE", 6)
    written = ['"a,b"', '"two\nlines"', '"5"" tall"', "NA", "", "007"] * 9
    text = "".join(f"{row},{padding}{cell}\n" for row, cell in enumerate(written))
    numbers, notes = cells.split_cells(text, ",", 2)
    assert numbers.texts().tolist() == [str(row) for row in range(len(written))]
    assert notes.texts().tolist() == ["a,b", "two\nlines", '5" tall', "NA", "", "007"] * 9
    assert len(notes.values) == 6


@pytest.mark.parametrize(
    "odd", ["NA", "12", "1e-3", "< 0.5", "2,5", "1.234", "true", "lost", "1_0"]
)
def test_a_compact_column_reads_as_its_texts_do(odd):
    rows = [f"{cell}\t1" for cell in [*MEASUREMENTS, odd]]
    table = read_delimited("\n".join(["weight\tother", *rows]).encode(), "file")
    assert isinstance(table.columns["weight"].values, Fractions)
    compact = table.cleaned()
    table.columns["weight"] = table.columns["weight"].respelled(str)
    plain = table.cleaned()
    own, expected = compact.columns["weight"], plain.columns["weight"]
    assert list(own.values) == [own.values[n] for n in range(len(own.values))] == expected.values
    assert (own.filled() == expected.filled()).all()
    np.testing.assert_equal(*(vars(read_numbers(t, "weight")) for t in (compact, plain)))


def test_a_frames_floats_are_spelled_as_pandas_spells_them():
    floats = pd.Series([0.1, 0.0, 3.0, 1e-4, 9e-5, 9.9e15, 1e16, -np.inf, 1 / 3, np.nan])
    assert Column.of(floats).texts().tolist() == floats.astype(str).fillna("").tolist()
