"""The coefficient table: an unpenalised fit on all rows, by `newton`, in the original units.

It is apart from the saved model, whose penalty helps prediction and would bias the intervals.
"""

import math

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtr, stdtrit

from crossward.arrays import Bools, Floats, Ints
from crossward.progress import Progress
from crossward.protocol.derive import Derive, Diagnose
from crossward.protocol.runs import Run, Settings, Split, Subset
from crossward.schema import Schema
from crossward.schemes.base import Stack
from crossward.training.course import Course

COLUMNS = [
    *("term", "estimate", "standard_error", "low", "high", "p_value"),
    *("ratio", "ratio_low", "ratio_high", "hazards_p_value", "note"),
]
_MOST_STEPS = 60
# Of a column's variance, the least that the columns before it may leave unexplained.
_COLLINEAR = 1e-9
# A standard error of this many log odds for each standard deviation means an infinite estimate.
_SEPARATED = 30.0


def coefficient_table(course: Course) -> pd.DataFrame:
    schema = course.schema
    stack = course.stack([Run(Subset(Split("everyone")), Settings(math.nan, 0.0, _MOST_STEPS))])
    names = [*schema.input_names, "(intercept)"]
    notes = _left_out(schema, course.sites.sum(_at(stack, np.zeros((1, len(names))))).hessian[0])
    stack.scaling.scale[0, [n for n in notes if n < len(names) - 1]] = 0
    state = course.finish(stack, lambda _: None, Progress())
    assert state.optimiser
    request = _at(stack, state.optimiser["trial"].numpy())
    sums, diagnostics = course.sites.sum(request), course.sites.sum(Diagnose(request))

    kept = np.array([n for n in range(len(names)) if n not in notes], dtype=int)
    hessian = sums.hessian[0][np.ix_(kept, kept)]
    inverse = covariance = np.linalg.inv(hessian + 1e-12 * np.eye(len(kept)))
    freedom = sums.rows[0] - len(kept) if schema.task == "regression" else math.inf
    if diagnostics.patients < sums.rows[0]:
        # A patient's rows are not independent: Liang and Zeger's (1986) sandwich.
        covariance = inverse @ diagnostics.outer[np.ix_(kept, kept)] @ inverse
        freedom = min(freedom, diagnostics.patients - 1) if schema.task == "regression" else freedom
    elif schema.task == "regression":
        covariance = inverse * 2 * sums.loss[0] / max(freedom, 1)

    to_units, shift = _to_original_units(stack, kept)
    estimates = to_units @ request.coefficients[0, kept] + shift
    errors = np.sqrt(np.abs(np.einsum("ik,ik->i", to_units @ covariance, to_units)))
    table = _wald(estimates, errors, freedom, ratios=schema.task != "regression")
    if diagnostics.trend_squares:
        # Grambsch and Therneau 1994, on the rank of each event's time.
        variance = np.diag(inverse) * diagnostics.trend_squares / diagnostics.events
        table["hazards_p_value"] = chdtrc(1, (inverse @ diagnostics.trend[kept]) ** 2 / variance)
    table = table.set_axis(kept).reindex(range(len(names)))
    separated: Bools = (np.abs(np.diag(inverse)) > _SEPARATED**2) & (schema.task != "regression")
    notes |= dict.fromkeys(
        kept[separated].tolist(), "it separates the outcomes: no finite estimate"
    )
    if freedom < 1 or not state.converged:
        notes = dict.fromkeys(kept.tolist(), "too few rows for a fit without a penalty") | notes
    table.loc[list(notes)] = np.nan
    table = table.assign(term=names, note=[notes.get(n, "") for n in range(len(names))])
    order = range(len(names) - 1) if schema.task == "survival" else range(-1, len(names) - 1)
    return table.reindex(columns=COLUMNS).iloc[list(order)].reset_index(drop=True)


def _at(stack: Stack, coefficients: Floats) -> Derive:
    return Derive(stack.runs, stack.scaling, coefficients, np.ones(1, dtype=bool))


def _left_out(schema: Schema, hessian: Floats) -> dict[int, str]:
    """The inputs that get no coefficient, each with the reason."""
    notes, first = {}, len(schema.numbers)
    for feature in schema.features:
        if feature.levels:
            commonest = np.diag(hessian)[first : first + len(feature.levels)].argmax()
            notes[first + int(commonest)] = "the reference, with any rare categories"
        first += len(feature.levels) + feature.flags_missing
    # Cholesky's elimination, intercept first: what is left of a column is what is new in it.
    rest, scale = hessian.copy(), np.diag(hessian).max()
    for n in [len(hessian) - 1, *range(len(hessian) - 1)]:
        if n in notes:
            continue
        if hessian[n, n] <= 1e-12 * scale:
            notes[n] = "constant, within sites or for all but a few patients"
        elif rest[n, n] <= _COLLINEAR * hessian[n, n]:
            notes[n] = "collinear with the terms above it"
        else:
            later = slice((n + 1) % len(rest), None)
            rest[later, later] -= np.outer(rest[n, later], rest[n, later]) / rest[n, n]
    return notes


def _to_original_units(stack: Stack, kept: Ints) -> tuple[Floats, Floats]:
    """A matrix and a shift that undo the scaling of the inputs and of the outcome."""
    centre, scale, offset, gain = (
        part[0].double().numpy() for part in vars(stack.scaling).values()
    )
    matrix = np.diag(np.r_[scale, 1])
    matrix[-1, :-1] = -centre * scale
    return gain * matrix[np.ix_(kept, kept)], np.r_[np.zeros_like(scale), offset][kept]


def _wald(estimates: Floats, errors: Floats, freedom: float, ratios: bool) -> pd.DataFrame:
    margin = stdtrit(freedom, 0.975) * errors
    with np.errstate(all="ignore"):
        bounds = {"low": estimates - margin, "high": estimates + margin}
        columns = {"estimate": estimates, "standard_error": errors, **bounds}
        columns["p_value"] = 2 * stdtr(freedom, -np.abs(estimates / errors))
        if ratios:
            columns |= {"ratio": np.exp(estimates)}
            columns |= {f"ratio_{name}": np.exp(bound) for name, bound in bounds.items()}
    return pd.DataFrame(columns)
