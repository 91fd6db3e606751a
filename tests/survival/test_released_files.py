"""The other folders that version 0.1.0 wrote, and their successors when damaged or newer."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from helpers import COLUMNS, clinic

import crossward
from crossward.consortium.journal import Entry, Journal
from crossward.consortium.site_folder import Draws, SiteFolder
from crossward.data.load import load_cohort
from crossward.paper.journal import Journal as PaperJournal
from crossward.storage.claim import claimed
from crossward.storage.manifest import read_manifest


@pytest.fixture
def golden(tmp_path):
    return shutil.copytree(Path(__file__).parent / "golden", tmp_path / "golden")


def test_a_sites_folder(golden):
    site = SiteFolder(golden / "site")
    cohort = load_cohort(crossward.Plan.of(**COLUMNS), clinic()).of_site(0)
    pd.testing.assert_frame_equal(site.cohort().features, cohort.features)
    assert site.draws().secret and site.settings().smallest_cell == 1
    site.begun.touch()
    site.prepare(site.agreement(), site.cohort(), Draws())

    site.begun.unlink()
    site.prepare(site.agreement(), cohort, Draws(secret=1234567890123))
    for name, read, old, new in (
        ("draws.json", site.draws, b"1234567890123", b"1234567890124"),
        ("records.safetensors", site.cohort, b"north", b"nortj"),
    ):
        (site.study / name).write_bytes((site.study / name).read_bytes().replace(old, new))
        with pytest.raises(crossward.Refusal, match=f"{name}.*damaged"):
            read()


def test_a_consortiums_journal(golden):
    path = SiteFolder(golden / "site").study / "journal.sqlite"
    with closing(Journal(path)) as journal:
        assert journal.get(0) == (b"digest", b"reply") and [*journal.requests()] == [b"request"]
        journal.add(1, Entry(b"digest", b"a total"))
    path.write_bytes(path.read_bytes().replace(b"a total", b"a tota1"))
    with closing(Journal(path)) as journal, pytest.raises(crossward.Refusal, match="damaged"):
        journal.get(1)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(crossward.Refusal, match="format is 2"):
        Journal(path)


def test_the_papers_journal(golden):
    settings = {"data": "0" * 64, "rounds": 3, "seed": 0}
    with claimed(golden / "paper") as claim:
        journal = PaperJournal(claim, settings)
        assert len(journal.table("pooled", "history.csv"))
        journal.record("cyclic", lambda folder: (folder / "history.csv").write_text("1"))
        (journal.path("cyclic") / "history.csv").write_text("2")
        with pytest.raises(crossward.Refusal, match=r"history\.csv.*damaged"):
            PaperJournal(claim, settings)


def test_an_audits_folder_is_replaced(golden):
    rows = clinic().assign(p=lambda frame: frame["age"].rank(pct=True) * 0.9)
    crossward.audit_predictions(
        rows[::2], rows[1::2], outcome="y", probability="p", out=golden / "audit", overwrite=True
    )
    assert set(read_manifest(golden / "audit", "")) == {"privacy.csv", "roc.csv", "report.html"}
