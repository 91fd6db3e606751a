import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from crossward.data.examples import example, fetch_heart
from crossward.data.load import load_cohort
from crossward.plan import Plan


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@contextmanager
def serving(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def test_cancer():
    frame, settings = example("cancer")
    cohort = load_cohort(Plan.of(**settings), frame)
    assert cohort.classes == ("benign", "malignant")
    assert np.bincount(cohort.outcome).tolist() == [357, 212]
    assert (cohort.features.shape, len(cohort.site_names)) == ((569, 30), 4)


def test_unknown_example(refusal):
    assert "Did you mean 'heart'?" in refusal(example, "hart")


def test_heart_is_downloaded_once(real_data, tmp_path):
    with serving(real_data / "heart-raw") as url:
        heart = fetch_heart(url, tmp_path)
    pd.testing.assert_frame_equal(heart, pd.read_csv(real_data / "heart.csv").drop(columns="num"))
    with serving(tmp_path / "nothing") as url:
        pd.testing.assert_frame_equal(fetch_heart(url, tmp_path), heart)


def test_failed_downloads(tmp_path, refusal):
    with serving(tmp_path) as url:
        assert "could not be downloaded" in refusal(fetch_heart, url, tmp_path / "cache")
        (tmp_path / "processed.cleveland.data").write_text("Please sign in")
        assert "checksum differs" in refusal(fetch_heart, url, tmp_path / "cache")
