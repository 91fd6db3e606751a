"""A floor under the memory that a study takes beyond its records, known before it starts.

Each figure is below the least that was measured, so that no study that would fit is refused.
"""

import math
import os
import shutil
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from crossward.data.cohort import Cohort
from crossward.memory import fits, require_memory
from crossward.plan import Plan
from crossward.schema import BACKBONE_FEATURES

_FLOAT = 4
# Bytes for each audit run. All sites' signals are kept; sites may be attacked one at a time.
_KEPT_FOR_A_ROW, _KEPT_FOR_A_PATIENT = 8, 36
_ATTACK_FOR_A_ROW, _ATTACK_FOR_A_PATIENT = 70, 90
# Copies of a run's weights: at the coordinator, and at each site where sites keep models.
_SHARED_COPIES = 4
_COPIES_AT_A_SITE = {"alone": 3, "average": 3, "personalised": 4, "ensemble": 6, "scaffold": 1}
_ACTIVATIONS_FOR_A_PIXEL = 150
_RESNET_PARAMETERS = 11_000_000
_CNN_UNITS, _CNN_FILTERS, _CNN_MAP = 512, 64, 8


@dataclass(frozen=True)
class Workload:
    rows: int
    """Those that may be trained on. No count here includes a site too small for a cell."""
    patients: int
    sites: int
    largest_rows: int
    largest_patients: int
    inputs: int
    outputs: int
    image: tuple[int, ...] = ()
    """Height and width."""

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        trainable = slice(None) if cohort.test is None else ~cohort.test
        by_site = pd.Series(cohort.patient[trainable]).groupby(cohort.site[trainable])
        rows, patients = by_site.size(), by_site.nunique()
        large = patients >= cohort.plan.min_cell
        largest = max(zip(rows[large], patients[large], strict=True), default=(0, 0))
        image: tuple[int, ...]
        if isinstance(features := cohort.features, pd.DataFrame):
            inputs, image = count_inputs(features), ()
        else:
            inputs, image = math.prod(features.shape[1:]), features.shape[1:3]
        return cls(
            rows=int(rows[large].sum()),
            patients=int(patients[large].sum()),
            sites=int(large.sum()),
            largest_rows=largest[0],
            largest_patients=largest[1],
            inputs=inputs,
            outputs=len(cohort.classes) if len(cohort.classes) > 2 else 1,
            image=image,
        )


def count_inputs(features: pd.DataFrame) -> int:
    """If every category had an input."""
    return sum(len(kind.categories) if kind == "category" else 1 for kind in features.dtypes)


def require_room(cohort: Cohort, plan: Plan) -> None:
    """`plan` has its defaults filled in."""
    work = Workload.of(cohort)
    if plan.model in ("cnn", "resnet18") and not work.image:
        return  # Building the model refuses it, for a better reason.
    require_memory(
        audit_bytes(work, plan),
        f"Auditing {work.rows:,} rows with {plan.audit_runs} runs",
        "Lower --audit-runs (0 skips the audit), or use a sample of the patients.",
    )
    # The models then lie in other machines' memory, or may lie in a GPU's.
    if plan.scheduler or (plan.device != "cpu" and shutil.which("nvidia-smi")):
        return
    require_memory(
        activation_bytes(work, plan),
        f"A step of {plan.model} on images of {' x '.join(map(str, work.image))} pixels",
        "Lower --batch-size or --image-size.",
    )
    # Forked workers share the runs out, and each has its own ulimit.
    workers = 1 if work.image and not plan.frozen else plan.jobs or os.cpu_count() or 1
    if fits(model_bytes(work, plan), workers):
        return
    if isinstance(cohort.features, pd.DataFrame):
        inputs = sum(_sure_inputs(cells, cohort) for _, cells in cohort.features.items())
        work = replace(work, inputs=inputs)
    scheme = max(plan.schemes or (), key=lambda name: _copies(name, work))
    remedies = ["--audit-runs", "--folds", *["--hidden"] * (plan.model == "mlp")]
    remedies += ["--image-size"] * bool(work.image and plan.model in ("linear", "mlp"))
    keeping = [name for name in plan.schemes or () if name in _COPIES_AT_A_SITE]
    require_memory(
        model_bytes(work, plan),
        f"Training {scheme} ({_runs(plan)} runs, {work.sites:,} sites, "
        f"{_parameters(work, plan):,} parameters)",
        f"Lower {' or '.join(remedies)}; give --learning-rate and --weight-decay, which spares "
        "tuning; or use fewer features."
        + f" Or leave out of --schemes those with a model at each site: {', '.join(keeping)}."
        * bool(keeping),
        workers,
    )


def audit_bytes(work: Workload, plan: Plan) -> int:
    kept = _KEPT_FOR_A_ROW * work.rows + _KEPT_FOR_A_PATIENT * work.patients
    attack = _ATTACK_FOR_A_ROW * work.largest_rows + _ATTACK_FOR_A_PATIENT * work.largest_patients
    return (plan.audit_runs or 0) * (kept + attack)


def model_bytes(work: Workload, plan: Plan) -> int:
    copies = max(_copies(name, work) for name in plan.schemes or ())
    return _runs(plan) * copies * _parameters(work, plan) * _FLOAT


def activation_bytes(work: Workload, plan: Plan) -> int:
    """Under DP, patients go through the network a few at a time."""
    if plan.model not in ("cnn", "resnet18") or plan.frozen or plan.epsilon or not work.image:
        return 0
    batch = min(plan.batch_size, work.largest_rows // 2)
    return batch * math.prod(work.image) * _ACTIVATIONS_FOR_A_PIXEL


def _copies(scheme: str, work: Workload) -> int:
    return max(_SHARED_COPIES, _COPIES_AT_A_SITE.get(scheme, 0) * work.sites)


def _runs(plan: Plan) -> int:
    """In the largest stack: that of tuning, or that of the audit."""
    rates, decays = (
        (2 if plan.learning_rate is None else 1),
        (3 if plan.weight_decay is None else 1),
    )
    candidates = 1 if plan.epsilon else decays * (1 if plan.schemes == ("newton",) else rates)
    return max((plan.folds or 1) * candidates, plan.audit_runs or 0)


def _parameters(work: Workload, plan: Plan) -> int:
    if plan.model == "resnet18":
        return BACKBONE_FEATURES * work.outputs if plan.frozen else _RESNET_PARAMETERS
    if plan.model == "cnn":
        return (
            math.prod(min(side // 4, _CNN_MAP) for side in work.image) * _CNN_FILTERS * _CNN_UNITS
        )
    if plan.model == "custom":
        return 0
    hidden = plan.hidden if plan.model == "mlp" else ()
    return sum(map(math.prod, pairwise([work.inputs, *hidden, work.outputs])))


def _sure_inputs(cells: "pd.Series[Any]", cohort: Cohort) -> int:
    """A category has an input if it fills a cell at some site. Under DP, noise decides."""
    if cells.dtype != "category":
        return 1
    if cohort.plan.epsilon:
        return 0
    codes = cells.cat.codes.to_numpy(np.int64)
    patients = pd.Series(cohort.patient).groupby([codes, cohort.site]).nunique()
    filled = patients[patients >= cohort.plan.min_cell].index.get_level_values(0)
    return int((filled.unique() >= 0).sum())
