"""The public data sets behind `crossward demo`."""

from pathlib import Path

import pandas as pd

from crossward.data.downloads import download
from crossward.data.spelling import suggestion
from crossward.errors import Refusal

HEART_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/"
_HEART_SHA256 = {
    "cleveland": "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8",
    "hungarian": "d1ad108f785768cd3d7e82dc522e6f5a61eea93cccfb3a46ee8076f73fc3d796",
    "switzerland": "834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314",
    "va": "e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f",
}
_HEART_COLUMNS = [
    *("age", "sex", "cp", "trestbps", "chol", "fbs", "restecg", "thalach", "exang", "oldpeak"),
    *("slope", "ca", "thal", "num"),
]


def example(name: str) -> tuple[pd.DataFrame, dict[str, object]]:
    """An example's rows, and the settings of its plan."""
    if name == "cancer":
        settings = {"outcome": "diagnosis", "positive": "malignant", "sites": 4, "split": "unequal"}
        # These measurements are made before the diagnosis, and honestly reach an AUC of 0.99.
        return breast_cancer(), {**settings, "confirm": "all"}
    if name == "heart":
        return fetch_heart(), {"outcome": "disease", "site": "hospital"}
    raise Refusal(f"There is no example '{name}'. {suggestion(name, ['cancer', 'heart'])}")


def breast_cancer() -> pd.DataFrame:
    """Wisconsin Diagnostic Breast Cancer (Wolberg, Street, Mangasarian), from scikit-learn."""
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    return data.data.assign(diagnosis=data.target_names[data.target])


def fetch_heart(base_url: str = HEART_URL, cache: Path | None = None) -> pd.DataFrame:
    """UCI Heart Disease (Janosi, Steinbrunn, Pfisterer, Detrano; CC BY 4.0): four hospitals."""
    remedy = "run `crossward demo`, which needs no network"
    hospitals = []
    for hospital, checksum in _HEART_SHA256.items():
        url = f"{base_url.rstrip('/')}/processed.{hospital}.data"
        path = download(url, checksum, remedy, cache)
        rows = pd.read_csv(path, names=_HEART_COLUMNS, na_values="?")
        hospitals.append(rows.assign(hospital=hospital))
    heart = pd.concat(hospitals, ignore_index=True).astype(dict.fromkeys(("age", "sex", "cp"), int))
    return heart.assign(disease=(heart["num"] > 0).astype(int)).drop(columns="num")
