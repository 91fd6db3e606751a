"""Small made-up files, under the names that the manual's examples use."""

import contextlib
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from docs.manual import examples
from models.backbones import image_file

import crossward
from crossward.paper.cifar import Cifar


@cache
def _tutorial_files():
    """What the tutorial's first script writes."""
    script = next(e.text for e in examples("tutorial.md") if e.language == "python")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(script, {})
        return {path.name: pd.read_csv(path) for path in Path().iterdir()}


def patients():
    """Shortened to every fourth row, with no markers."""
    return _tutorial_files()["patients.csv"][::4].filter(regex="^(?!marker)")


def _table(make):
    return lambda path: make().to_csv(path, index=False)


def _scored(half):
    frame = patients().sample(frac=1, random_state=0)[half::2]
    return frame.assign(score=(frame["age"] - 80) / 20, mrn=frame.index)


def _location():
    random = np.random.default_rng(0)
    visits = pd.DataFrame(random.integers(2, size=(600, 6))).add_prefix("place ")
    return visits.assign(label=np.arange(600) % 30)


def _results(path):
    crossward.study(patients(), outcome="died", site="hospital", schemes="alone,fedavg", out=path)


def _recipe(path):
    Path("my_recipe.py").write_text(
        "from sklearn.linear_model import LogisticRegression\n"
        "def train(features, outcome):\n"
        "    model = LogisticRegression().fit(features[['age']], outcome)\n"
        "    return lambda new: model.predict_proba(new[['age']])[:, 1]\n"
    )


SAMPLES = {
    "patients.csv": _table(patients),
    "new_patients.csv": _table(lambda: _tutorial_files()["new_patients.csv"]),
    "members.csv": _table(lambda: _scored(0)),
    "others.csv": _table(lambda: _scored(1)),
    "location.csv.gz": _table(_location),
    "breastmnist.npz": lambda path: image_file(path, count=90),
    "my_recipe": _recipe,
    "results/": _results,
}
"""Each is made when an example first names it."""


def tiny_cifar(source=None):
    random = np.random.default_rng(0)
    images = random.integers(256, size=(360, 8, 8, 3), dtype=np.uint8)
    return Cifar(images, np.arange(360) % 10, training=240)


def heart_file(url, *_):
    """In place of one hospital's download."""
    path = Path(url.rsplit("/", 1)[-1])
    values = np.random.default_rng(list(path.name.encode())).integers(4, size=(60, 14))
    np.savetxt(path, values, fmt="%d", delimiter=",")
    return path
