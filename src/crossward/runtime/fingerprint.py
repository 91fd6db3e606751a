"""A digest of all that a study's fits depend on. Work is reused only under the same one."""

import hashlib
import json
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import torch

from crossward.codec import plain
from crossward.data.cohort import Cohort
from crossward.models.pretrained import weights_file
from crossward.plan import Plan
from crossward.runtime.build import BUILD
from crossward.storage.documents import file_digest

# Where the work is done, and where the files lie. What the files hold does count.
_INCIDENTAL_SETTINGS = {"jobs", "device", "scheduler", "data", "pretrained"}
_NOT_TRAINED_ON = {"plan", "findings", "flow", "places"}


def fingerprint(cohort: Cohort, plan: Plan) -> str:
    left_out = _NOT_TRAINED_ON | ({"site"} if draws_sites(plan) else set())
    records = {f.name: getattr(cohort, f.name) for f in fields(cohort) if f.name not in left_out}
    settings = plan.model_dump(mode="json", exclude=_INCIDENTAL_SETTINGS)
    file = weights_file(plan.pretrained) if plan.model == "resnet18" else None
    # A file that is not there is refused when the model is built.
    backbone = file_digest(file) if file and file.is_file() else None
    return digest([BUILD, np.__version__, torch.__version__, settings, records, backbone])


def draws_sites(plan: Plan) -> bool:
    """Under DP, each reading of the data shares the patients among simulated sites afresh."""
    return bool(plan.epsilon and plan.sites)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(plain(value), default=_stand_in).encode()).hexdigest()


def _stand_in(part: Any) -> Any:
    """An array is hashed where it lies, and a table a column at a time."""
    if isinstance(part, pd.DataFrame):
        return list(part.items())
    if isinstance(part, pd.Series) and part.dtype == "category":
        return [list(part.cat.categories), part.cat.codes]
    array = np.ascontiguousarray(part.cpu() if isinstance(part, torch.Tensor) else part)
    assert not array.dtype.hasobject
    return [array.dtype.str, array.shape, hashlib.sha256(array.data).hexdigest()]
