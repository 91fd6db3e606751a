"""The Python API: data in, results out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from crossward.data.load import load_cohort
from crossward.errors import Refusal
from crossward.folder import RESULTS, write_results
from crossward.plan import Plan
from crossward.progress import Listener, Progress, silent
from crossward.results import Results
from crossward.simulation import simulate
from crossward.storage.destination import destination

Data = str | Path | Sequence[str | Path] | pd.DataFrame | Mapping[str, pd.DataFrame] | Plan


def study(
    data: Data,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Listener = silent,
    **settings: Any,
) -> Results:
    """Trains every scheme, measures each site's gain and audits membership leakage.

    `data` is a file, one file a site, a data frame, a mapping of sites to data frames, or a plan.
    `settings` are the fields of `Plan`; `model` may also be a function of (input shape, outputs)
    that returns a `torch.nn.Module`. With `out`, the results folder is written too, and a call
    that was interrupted resumes when it is repeated.
    """
    factory = settings.pop("model") if callable(settings.get("model")) else None
    if factory:
        settings["model"] = "custom"
    frames = data if isinstance(data, pd.DataFrame | Mapping) else None
    if isinstance(data, Plan):
        plan = data.changed(**settings)
    elif isinstance(data, str | Path) and Path(data).suffix.lower() == ".toml":
        plan = Plan.read(Path(data), **settings)
    elif frames is None and not _are_paths([data] if isinstance(data, str | Path) else data):
        raise Refusal(f"The data is a {type(data).__name__}. Give a path or a pandas data frame.")
    else:
        plan = Plan.of(data=data if frames is None else (), **settings)
    if out is None:
        return simulate(load_cohort(plan, frames), Progress(progress), factory)
    # Nothing can tell that a function, and all that it calls, is as it was: so it never resumes.
    with destination(Path(out), RESULTS, overwrite, resumes=not factory) as target:
        cohort = load_cohort(plan, frames)
        results = simulate(cohort, Progress(progress), factory, None if factory else target)
        write_results(results, target)
    return results


def _are_paths(data: object) -> bool:
    return isinstance(data, list | tuple) and all(isinstance(item, str | Path) for item in data)
