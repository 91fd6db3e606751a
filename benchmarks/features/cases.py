"""What is timed. A case names the one that it is compared with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import get_args

from benchmarks.features import samples
from crossward.plan import SchemeName

_TABLE = {"outcome": "y", "site": "site", "exclude": "days"}
_FEDAVG = _TABLE | {"schemes": "fedavg"}
_IMAGES = {"sites": 3, "schemes": "fedavg", "rounds": 2, "audit_runs": 0}
_DIABETES = {
    "outcome": "readmitted",
    "sites": 10,
    "patient": "patient_nbr",
    "exclude": "encounter_id",
    "categorical": "diag_1:diag_3,admission_type_id:admission_source_id",
}


@dataclass(frozen=True)
class Case:
    write: Callable[[Path], None]
    settings: dict[str, object] = field(default_factory=dict)
    against: str | None = None
    suffix: str = ".csv"


def _table(*sizes: int, features: int = 20) -> Callable[[Path], None]:
    return partial(samples.table, sizes=sizes, features=features)


_USUAL = _table(*[1000] * 10)


def groups(folder: Path) -> dict[str, dict[str, Case]]:
    """`folder` holds the research data."""

    def copies(name: str, count: int = 1, *identifiers: str) -> Callable[[Path], None]:
        return partial(
            samples.repeated, source=folder / name, copies=count, identifiers=identifiers
        )

    def images(count: int, side: int, **settings: object) -> Case:
        return Case(
            partial(samples.images, count=count, side=side), _IMAGES | settings, suffix=".npz"
        )

    def varied(write: Callable[[Path], None] = _USUAL, **settings: object) -> Case:
        return Case(write, _FEDAVG | settings, "fedavg")

    base, diabetes = Case(_USUAL, _FEDAVG), "diabetes130.csv.gz"
    survival = {"time": "days", "exclude": None}
    return {
        "defaults": {
            "heart": Case(
                copies("heart.csv"), {"outcome": "disease", "site": "hospital", "exclude": "num"}
            ),
            "stroke": Case(copies("stroke.csv"), {"outcome": "FDEAD", "site": "COUNTRY"}),
        },
        "schemes": {"fedavg": base}
        | {name: varied(schemes=name) for name in get_args(SchemeName) if name != "fedavg"},
        "features": {
            "fedavg": base,
            "no audit": varied(audit_runs=0),
            "mlp": varied(model="mlp"),
            "survival": varied(**survival),
            "epsilon 3": varied(epsilon=3),
        },
        "shapes": {
            "fedavg": base,
            "128 audit runs": varied(audit_runs=128),
            "100,000 rows": varied(_table(*[10_000] * 10)),
            "100 sites": varied(_table(*[100] * 100)),
            "one site of 9,100": varied(_table(9100, *[100] * 9)),
            "100 features": varied(_table(*[1000] * 10, features=100)),
            "1,000 features": varied(_table(*[1000] * 10, features=1000)),
        },
        "images": {
            "cnn, 6,000 of 32 pixels": images(6000, 32),
            "cnn, 600 of 32 pixels, epsilon 3": images(600, 32, epsilon=3),
            "cnn, 300 of 224 pixels": images(300, 224),
        },
        "million": {"30 sites, a million rows": Case(_table(*[33_334] * 30), _TABLE)},
        "diabetes": {
            "diabetes": Case(copies(diabetes), _DIABETES),
            "diabetes x 10": Case(
                copies(diabetes, 10, "patient_nbr", "encounter_id"), _DIABETES, "diabetes"
            ),
        },
    }
