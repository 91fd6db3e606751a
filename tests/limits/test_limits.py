"""Each limit holds wherever data comes in. They are lowered here, so that the data can be small."""

import gzip
import os
import sys
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pyarrow.parquet
import pytest
from limits.samples import ROWS, TABLES, members_of, zipped

from crossward import limits, memory
from crossward.data.draft import draft_plan
from crossward.data.isolation import isolated
from crossward.data.load import load_cohort, load_new_rows
from crossward.data.streams import read_text_bytes
from crossward.errors import Refusal
from crossward.external.reading import read_cohort, read_table
from crossward.plan import Plan
from crossward.resolve import resolve
from crossward.schema import Feature, Schema

PLAN = Plan.of(outcome="y", site="site")
MODEL = Schema(outcome="y", classes=("0", "1"), features=[Feature(name="age", kind="number")])
WAYS_IN = {
    "study": lambda path: load_cohort(PLAN.changed(data=path)),
    "frame": lambda path: load_cohort(PLAN, ROWS),
    "audit": lambda path: read_cohort([read_table(ROWS, "members", PLAN)], PLAN),
    "plan": lambda path: draft_plan(PLAN.changed(data=path), path.parent),
    "predict": lambda path: load_new_rows(path, MODEL, ()),
}
SIZES = {"ROWS": 24, "COLUMNS": 5, "CELLS": 120}


@pytest.fixture
def lower(monkeypatch):
    return lambda name, most: monkeypatch.setattr(
        limits, name, replace(getattr(limits, name), most=most)
    )


@pytest.mark.parametrize(
    ("way", "name", "size"),
    [(way, *limit) for way in WAYS_IN for limit in SIZES.items()]
    + [(way, *limit) for way in ("study", "audit") for limit in (("SITES", 2), ("INPUTS", 5))],
)
def test_at_the_limit_and_past_it(tmp_path, lower, way, name, size):
    ROWS.to_csv(tmp_path / "a.csv", index=False)
    lower(name, size)
    WAYS_IN[way](tmp_path / "a.csv")
    lower(name, size - 1)
    with pytest.raises(Refusal, match=f"the limit is {size - 1}"):
        WAYS_IN[way](tmp_path / "a.csv")


@pytest.mark.parametrize("name", TABLES)
def test_in_every_format(tmp_path, lower, name):
    TABLES[name](tmp_path / name)
    lower("ROWS", 23)
    with pytest.raises(Refusal, match=f"{name}.* has too many rows"):
        WAYS_IN["predict"](tmp_path / name)


def test_files_count_together(lower):
    lower("ROWS", 40)
    with pytest.raises(Refusal, match="too many rows"):
        load_cohort(PLAN, {"a": ROWS, "b": ROWS})


def test_rare_categories_are_no_inputs(lower):
    lower("INPUTS", 2)
    frame = ROWS.assign(ward=list("aabbccddeeffgghhiijjkkll"))
    assert len(load_cohort(PLAN, frame).features["ward"].cat.categories) == 12


def test_a_tightly_packed_file_is_read_whole(tmp_path):
    content = b"1,a,0\n" * 2_000_000
    (tmp_path / "a.gz").write_bytes(gzip.compress(content))
    assert read_text_bytes(tmp_path / "a.gz", zipped=True) == content


def test_a_sheet_that_only_claims_to_be_huge_is_read(tmp_path):
    TABLES["a.xlsx"](path := tmp_path / "a.xlsx")
    members, sheet = members_of(path.read_bytes()), "xl/worksheets/sheet1.xml"
    assert b"A1:E25" in members[sheet]
    members[sheet] = members[sheet].replace(b"A1:E25", b"A1:XFD1048576")
    path.write_bytes(zipped(members))
    assert len(WAYS_IN["study"](path).site) == 24


def test_a_sheet_far_from_its_corner(tmp_path):
    book = openpyxl.Workbook()
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(Refusal, match="too many cells from A1"):
        WAYS_IN["study"](tmp_path / "a.xlsx")


def test_parquet_text_is_not_spelled_out_for_each_row(tmp_path):
    note = pd.Categorical.from_codes(np.zeros(100_000, int), ["x" * 10**6])
    table = pd.DataFrame({"age": np.arange(100_000) % 90, "note": note})
    pyarrow.parquet.write_table(pyarrow.table(table), tmp_path / "a.parquet", store_schema=False)
    assert len(WAYS_IN["predict"](tmp_path / "a.parquet")[0]) == 100_000


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/memory.limit_in_bytes")],
)
def test_a_cgroup_above_ours_bounds_memory(tmp_path, monkeypatch, line, file):
    (tmp_path / "own").write_text(f"3:cpu,cpuacct:/\n{line}\n")
    for name, limit in {file: 10**6, "job/step/memory.max": "max"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert memory.available() <= psutil.swap_memory().total


def test_memory_for_models_counts_only_categories_that_fill_a_cell(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda processes=1: 10**9)
    rows = np.arange(6000)
    plan = PLAN.changed(model="mlp", hidden=2048, categorical="code", confirm="all", device="cpu")
    frame = pd.DataFrame({"site": rows % 2, "y": rows // 2 % 2, "age": rows % 70})
    assert resolve(load_cohort(plan, frame.assign(code=rows // 2))).hidden == (2048,)
    with pytest.raises(Refusal, match=r"Training ensemble .* --hidden"):
        resolve(load_cohort(plan, frame.assign(code=rows // 10)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("read", [os.abort, lambda: bytearray(10**9)])
def test_a_reader_that_crashes_or_passes_its_ceiling(read):
    with pytest.raises(Refusal, match="damaged, or too large"):
        isolated(read, Refusal, most_bytes=10**8)


def test_memory_that_ends_while_reading(monkeypatch):
    monkeypatch.setattr(pd, "factorize", lambda cells: np.empty(2**60, np.uint8))
    with pytest.raises(Refusal, match="ran out of memory"):
        load_cohort(PLAN, ROWS)
