"""A site's schema and the sums behind each run's scaling."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from crossward.arrays import Bools, Floats, Ints
from crossward.protocol.describe import Description, Moments, Tally
from crossward.protocol.runs import Split, Subset
from crossward.schema import Feature, Kind, Schema
from crossward.site.inputs import Inputs, TableInputs
from crossward.site.records import Asked, Records
from crossward.site.subgroups import levels_that_fill_a_cell

_BLOCK_VALUES = 2**16


def describe(records: Records, site: int) -> Description:
    cohort, rows = records.cohort, records.site_rows[site]
    schema = Schema(outcome=cohort.outcome_name, classes=cohort.classes, task=cohort.task)
    if isinstance(cohort.features, pd.DataFrame):
        table = cohort.features.iloc[rows]
        features = tuple(_feature(table[name], rows, records) for name in table)
        schema = schema.model_copy(update={"features": features})
    else:
        form = {"image_shape": cohort.features.shape[1:], "pixel_type": cohort.features.dtype.name}
        schema = schema.model_copy(update=form)
    overlap = records.sites_per_patient[pd.unique(cohort.patient[rows])].mean()
    subgroups = {
        name: levels_that_fill_a_cell(cohort.subgroups[name].iloc[rows], rows, records)
        for name in cohort.subgroups.columns
    }
    return Description(schema, records.census(rows), subgroups, float(overlap))


def _feature(column: pd.Series, rows: Ints, records: Records) -> Feature:
    name = str(column.name)
    flags_missing = records.count_patients(rows[column.isna().to_numpy()]) >= records.min_cell
    if not isinstance(column.dtype, pd.CategoricalDtype):
        kind: Kind = "date" if name in records.cohort.dates else "number"
        return Feature(name=name, kind=kind, flags_missing=flags_missing)
    levels = levels_that_fill_a_cell(column, rows, records)
    return Feature(name=name, kind="category", levels=levels, flags_missing=flags_missing)


def _terms(values: Floats, starts: Ints) -> Floats:
    """[patients, fields of `Moments`, numbers]. `starts` are the patients' first rows."""
    present = ~np.isnan(values)
    values = np.where(present, values, 0).astype(np.float64)
    parts = (present, values, values**2, (values != 0) & (values != 1))
    terms = np.stack([np.einsum("ijk->ik", part, dtype=np.float64) for part in parts], axis=1)
    if len(starts) < len(terms):
        terms = np.add.reduceat(terms, starts)
    return np.concatenate([terms, terms[:, :1] > 0], axis=1)


class Tallies:
    def __init__(self, records: Records, inputs: Inputs, schema: Schema, device: torch.device):
        self._records, self._inputs, self._schema, self._device = records, inputs, schema, device
        self._numbers = len(schema.input_names if schema.image_shape else schema.numbers)
        self._known: dict[tuple[Split, int], Floats] = {}

    def tally(self, request: Tally, asked: Asked) -> Moments:
        columns = self._numbers + 1
        coded = len(self._schema.input_names) - self._numbers
        sums = np.zeros((len(request.subsets), 1 + 5 * columns + coded))
        wanted: dict[int, dict[Split, None]] = {}
        for subset in request.subsets:
            for site in self._records.sites_of(subset, asked):
                if (subset.split, site) not in self._known:
                    wanted.setdefault(site, {})[subset.split] = None
        for site, splits in wanted.items():
            found = self._tally_at(list(splits), site)
            self._known |= {(split, site): own for split, own in zip(splits, found, strict=True)}
        for row, subset in zip(sums, request.subsets, strict=True):
            for site in self._records.sites_of(subset, asked):
                row += self._known[subset.split, site]
        rows, *rest = np.split(sums, 1 + columns * np.arange(6), axis=1)
        return Moments(rows[:, 0], *rest)

    def count(self, subsets: list[Subset], asked: Asked) -> Floats:
        records = self._records
        shown = [subset.site < 0 or not records.too_small[subset.site] for subset in subsets]
        return np.array([len(records.rows(s, asked, "training")) for s in subsets], float) * shown

    def _tally_at(self, splits: list[Split], site: int) -> Floats:
        """Each patient's terms are worked out once, and summed for every split in one product."""
        rows = self._records.site_rows[site]
        # In order of patient, so that each patient's rows are neighbours.
        rows = rows[np.argsort(self._records.cohort.patient[rows], kind="stable")]
        patients, starts, sizes = np.unique(
            self._records.cohort.patient[rows], return_index=True, return_counts=True
        )
        trains = np.array([self._records.patients.roles(split)[0][patients] for split in splits])
        sums = np.zeros((len(splits), 5 * (self._numbers + 1)))
        pixels = math.prod(self._schema.input_shape[:-1])
        block = max(_BLOCK_VALUES // (pixels * (self._numbers + 1)), 1)
        cuts = np.flatnonzero(np.diff(starts // block, prepend=-1)).tolist()
        for first, last in pairwise([*cuts, len(patients)]):
            own = rows[starts[first] : starts[last - 1] + sizes[last - 1]]
            columns = self._values(own), self._records.truth.quantity[own, None, None]
            terms = np.dstack([_terms(c, starts[first:last] - starts[first]) for c in columns])
            sums += trains[:, first:last].astype(float) @ terms.reshape(last - first, -1)
        return np.column_stack([trains @ sizes, sums, self._filled(trains, rows, sizes)])

    def _values(self, rows: Ints) -> Floats:
        """[rows, pixels or 1, numbers]."""
        index = torch.from_numpy(rows).to(self._device)
        if isinstance(self._inputs, TableInputs):
            return self._inputs.numbers[index, None].cpu().numpy()
        return self._inputs.take(index).reshape(len(rows), -1, self._numbers).cpu().numpy()

    def _filled(self, trains: Bools, rows: Ints, sizes: Ints) -> Bools:
        """Judged on the run's own patients, so that no other patient decides what is `other`.

        `trains` is [splits, patients], and `rows` are each patient's `sizes` rows in turn.
        """
        if not isinstance(self._inputs, TableInputs):
            return np.empty((len(trains), 0), dtype=bool)
        codes = self._inputs.codes.cpu().numpy()[rows]
        ends = np.append(0, sizes.cumsum()) * codes.shape[1]
        shape = (len(sizes), len(self._schema.input_names) + 1)
        levels = sparse.csr_array((np.ones(codes.size, bool), codes.ravel(), ends), shape=shape)
        levels.sum_duplicates()
        counts = trains.astype(np.int32) @ levels
        return counts[:, self._numbers : -1] >= self._records.min_cell
