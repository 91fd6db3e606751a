"""Small made-up data, and the parts of a study wired together."""

import dataclasses
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch

from crossward.data.load import load_cohort
from crossward.models.build import build_architecture
from crossward.plan import Plan
from crossward.progress import Progress
from crossward.protocol.describe import Adopt, Describe
from crossward.protocol.runs import EVERY_SITE, Run, Settings, Split, Subset
from crossward.runtime.simulated import SimulatedSites
from crossward.schemes import SCHEMES
from crossward.site.machine import Machine
from crossward.training.course import Course
from crossward.training.preprocessing import ExactPreprocessing, agree

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
COLUMNS = {"outcome": "y", "site": "site"}
FIXED = {"rounds": 3, "learning_rate": 0.05, "weight_decay": 0.01, "audit_runs": 0}


def clinic(sizes=(90, 60, 45), seed=0, signal=1.5, classes=2):
    """Numbers, a 0/1 column, a category and gaps. With no `signal` the outcome is noise."""
    random = np.random.default_rng(seed)
    n = sum(sizes)
    a, b = random.normal(size=(2, n))
    ward = random.choice(["north", "south", "east"], n)
    score = signal * (a - 0.5 * b + (ward == "east") - 1 / 3) + random.logistic(size=n)
    return pd.DataFrame(
        {
            "site": np.repeat([f"h{k:02}" for k in range(len(sizes))], sizes),
            "age": 60 + 10 * a,
            "lab": np.where(random.random(n) < 0.2, np.nan, b),
            "smoker": random.integers(2, size=n),
            "ward": ward,
            "y": np.digitize(score, [0] if classes == 2 else np.linspace(-1, 1, classes - 1)),
        }
    )


def follow_up(sizes=(90, 60, 45), seed=0, uncensored=False):
    """`clinic` with whole `days` to an event or to censoring. Sites differ in their baseline."""
    frame, random = clinic(sizes, seed), np.random.default_rng([seed, 1])
    hazard = np.exp(0.07 * (frame["age"] - 60) + 0.5 * frame["smoker"] + (frame["site"] == "h01"))
    event, lost = (
        np.ceil(random.exponential(40 / hazard)),
        np.ceil(random.exponential(35, len(frame))),
    )
    frame = frame.assign(y=(event <= lost).astype(int), days=np.minimum(event, lost))
    return frame.assign(**{"true days": event}) if uncensored else frame


def figure(table, **where):
    """The one row of a tidy table that matches."""
    (row,) = table[(table[list(where)] == pd.Series(where)).all(axis=1)].itertuples()
    return row


@contextmanager
def course_of(frame, scheme, factory=None, **settings):
    cohort = load_cohort(Plan.of(**{**COLUMNS, "audit_runs": 0, **settings}), frame)
    plan = cohort.plan.with_defaults(images=False)
    with Machine(plan.jobs, "cpu") as machine:
        sites = SimulatedSites(cohort, plan, machine, factory)
        schemas = [sites.ask(site, Describe()).schema for site in range(len(sites.names))]
        schema = agree(schemas, plan.min_cell)
        sites.sum(Adopt(schema))
        architecture = build_architecture(plan, schema, factory)
        yield Course(
            scheme,
            SCHEMES[scheme],
            sites,
            plan,
            schema,
            architecture,
            ExactPreprocessing(sites, plan, schema),
            (0, 1),
        )


def run(split=None, site=EVERY_SITE, learning_rate=0.05, weight_decay=0.0, rounds=2):
    return Run(Subset(split or Split("all"), site), Settings(learning_rate, weight_decay, rounds))


def trained(course, runs):
    return course.train(course.stack(runs), lambda _: None, Progress())


def add(left, right):
    if left is None:
        return None
    if dataclasses.is_dataclass(left):
        names = [field.name for field in dataclasses.fields(left)]
        return type(left)(*(add(getattr(left, name), getattr(right, name)) for name in names))
    if isinstance(left, dict):
        return {name: add(left[name], right[name]) for name in left}
    return left + right


class SeparateSites:
    """Each site in a host that holds only its own rows. Replies are added last site first."""

    real = masked = False

    def __init__(self, cohort, plan, machine):
        self.names = cohort.site_names
        self.hosts = [
            SimulatedSites(cohort.of_site(n), plan, machine) for n in range(len(self.names))
        ]

    def ask(self, site, request):
        return self.hosts[site].ask(site, request)

    def sum(self, request):
        total, *others = [self.ask(site, request) for site in reversed(range(len(self.names)))]
        for reply in others:
            total = add(total, reply)
        return total


def gradients_of(architecture, weights, inputs, loss, clip=None):
    gradients = [torch.full_like(weights[name], torch.nan) for name in architecture.trainable]
    architecture.gradients(weights, inputs, loss, [np.random.default_rng(0)], gradients, clip)
    return gradients
