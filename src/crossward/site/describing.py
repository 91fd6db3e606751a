"""A site's schema and the sums behind each run's scaling."""

from functools import cache

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from crossward.arrays import Floats, Ints
from crossward.protocol.describe import Description, Moments, Tally
from crossward.protocol.runs import Split, Subset
from crossward.schema import Feature, Kind, Schema
from crossward.site.inputs import Inputs, TableInputs
from crossward.site.records import Asked, Records
from crossward.site.subgroups import levels_that_fill_a_cell

_BLOCK_VALUES = 2**22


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
    overlap = records.sites_per_patient[np.unique(cohort.patient[rows])].mean()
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


def _sums(values: Floats, starts: Ints) -> Floats:
    """The fields of `Moments` for each number. `starts` are the patients' first rows."""
    present = ~np.isnan(values)
    values = np.where(present, values, 0).astype(np.float64)
    by_patient = np.logical_or.reduceat(present[:, :1], starts)
    parts = (present, values, values**2, (values != 0) & (values != 1), by_patient)
    return np.array([np.einsum("ijk->k", part, dtype=np.float64) for part in parts])


class Tallies:
    def __init__(self, records: Records, inputs: Inputs, schema: Schema, device: torch.device):
        self._records, self._inputs, self._schema, self._device = records, inputs, schema, device
        self._numbers = len(schema.input_names if schema.image_shape else schema.numbers)
        self._at = cache(self._tally_at)
        self._levels_by_patient = cache(self._find_levels_by_patient)

    def tally(self, request: Tally, asked: Asked) -> Moments:
        columns = self._numbers + 1
        coded = len(self._schema.input_names) - self._numbers
        sums = np.zeros((len(request.subsets), 1 + 5 * columns + coded))
        for row, subset in zip(sums, request.subsets, strict=True):
            for site in self._records.sites_of(subset, asked):
                row += self._at(subset.split, site)
        rows, *rest = np.split(sums, 1 + columns * np.arange(6), axis=1)
        return Moments(rows[:, 0], *rest)

    def count(self, subsets: list[Subset], asked: Asked) -> Floats:
        records = self._records
        shown = [subset.site < 0 or not records.too_small[subset.site] for subset in subsets]
        return np.array([len(records.rows(s, asked, "training")) for s in subsets], float) * shown

    def _tally_at(self, split: Split, site: int) -> Floats:
        rows = self._records.rows_at(split, site, "training")
        # In order of patient, so that each patient's rows are neighbours.
        patient = self._records.cohort.patient[rows]
        rows, patient = rows[np.argsort(patient, kind="stable")], np.sort(patient)
        sums = np.zeros((5, self._numbers + 1))
        block = max(_BLOCK_VALUES // int(np.prod(self._schema.input_shape)), 1)
        cuts = np.unique(np.searchsorted(patient, patient[block::block]))
        for part in np.split(np.arange(len(rows)), cuts[cuts > 0]) if len(rows) else ():
            values, quantity = self._values(rows[part]), self._records.truth.quantity[rows[part]]
            starts = np.flatnonzero(np.diff(patient[part], prepend=-1))
            sums += np.hstack([_sums(values, starts), _sums(quantity[:, None, None], starts)])
        return np.concatenate([[len(rows)], sums.ravel(), self._filled(split, site)])

    def _values(self, rows: Ints) -> Floats:
        """[rows, pixels or 1, numbers]."""
        index = torch.from_numpy(rows).to(self._device)
        if isinstance(self._inputs, TableInputs):
            return self._inputs.numbers[index, None].cpu().numpy()
        return self._inputs.take(index).reshape(len(rows), -1, self._numbers).cpu().numpy()

    def _filled(self, split: Split, site: int) -> Floats:
        """Judged on the run's own patients, so that no other patient decides what is `other`."""
        if not isinstance(self._inputs, TableInputs):
            return np.empty(0)
        patients, levels = self._levels_by_patient(site)
        counts = levels @ self._records.patients.roles(split)[0][patients].astype(np.int32)
        return counts[self._numbers : -1] >= self._records.min_cell

    def _find_levels_by_patient(self, site: int) -> tuple[Ints, sparse.csr_array]:
        """The site's patients, and [inputs and `other`, patients]: whether any row has it."""
        assert isinstance(self._inputs, TableInputs)
        rows = self._records.site_rows[site]
        patients, patient = np.unique(self._records.cohort.patient[rows], return_inverse=True)
        codes = self._inputs.codes.cpu().numpy()[rows]
        where = (codes.ravel(), np.repeat(patient, codes.shape[1]))
        shape = (len(self._schema.input_names) + 1, len(patients))
        return patients, sparse.csr_array((np.ones(codes.size, dtype=bool), where), shape=shape)
