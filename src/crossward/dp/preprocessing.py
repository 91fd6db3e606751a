"""Scaling under DP, from the plan's ranges or the sites' noisy sketches."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from crossward.arrays import Floats
from crossward.errors import Finding, Refusal
from crossward.plan import Plan
from crossward.protocol.describe import Description
from crossward.protocol.private import MAGNITUDES, NoisyStatistics, Sketch
from crossward.protocol.runs import EVERY_SITE, Scaling, Subset, training_fraction
from crossward.schema import Schema
from crossward.tasks import task_for

# In standard deviations of the noise. One false bin far from the rest would ruin the scale.
_PEAK, _SHOULDER = 4.5, 2.0


@dataclass(frozen=True)
class NoisyPreprocessing:
    """The noisy counts are released once, and every run uses them."""

    plan: Plan
    schema: Schema
    descriptions: list[Description]

    def rows(self, subsets: list[Subset]) -> Floats:
        patients = [sum(own.patients for own in self._noisy(subset.site)) for subset in subsets]
        return np.array(patients) * [training_fraction(s.split, self.plan) for s in subsets]

    def scaling(self, subsets: list[Subset]) -> Scaling:
        sites = list(dict.fromkeys(subset.site for subset in subsets))
        centre, scale = (
            torch.tensor(np.array([self._inputs(site) for site in sites])).float().unbind(1)
        )
        scaling = Scaling.of(centre, scale, task_for(self.schema).outputs)
        if self.schema.task == "regression":
            for n, site in enumerate(sites):
                scaling.offset[n], scaling.gain[n] = self._outcome_location(site)
        return scaling.take([sites.index(subset.site) for subset in subsets])

    def findings(self) -> list[Finding]:
        shared = self._lost(EVERY_SITE)
        sites = range(len(self.descriptions)) if "alone" in (self.plan.schemes or ()) else ()
        own = sorted({name for site in sites for name in self._lost(site)} - set(shared))
        losses = [f"every model ignores {', '.join(shared)}"] * bool(shared)
        losses += [f"`alone` ignores {', '.join(own)} at some, which inflates gains"] * bool(own)
        message = (
            "Under --epsilon, sites are too small to learn some features' scale or categories: "
            f"{'; '.join(losses)}. Give ranges and levels that are public knowledge in the plan's "
            "dictionary."
        )
        return [Finding("too-small-for-noisy-statistics", message)] if losses else []

    def _lost(self, site: int) -> list[str]:
        schema = self.schema if site < 0 else self.descriptions[site].schema
        return [
            feature.name
            for feature in schema.features
            if not (
                feature.levels
                if feature.kind == "category"
                else self._location(feature.name, site)[1]
            )
        ]

    def _outcome_location(self, site: int) -> tuple[float, float]:
        """A site too small to see its own borrows all sites': without one, it would predict 0."""
        for where in (site, EVERY_SITE):
            if (location := self._location(self.schema.outcome, where))[1]:
                return location
        raise Refusal(
            f"Under --epsilon, the sites are too small to learn the scale of "
            f"'{self.schema.outcome}'. Give its range in the plan's dictionary."
        )

    def _noisy(self, site: int) -> list[NoisyStatistics]:
        chosen = self.descriptions if site < 0 else [self.descriptions[site]]
        return [description.noisy for description in chosen if description.noisy]

    def _inputs(self, site: int) -> tuple[list[float], list[float]]:
        schema = self.schema
        if schema.image_shape:
            fixed = (0.5, 4.0) if schema.pixel_type == "uint8" and self.plan.standardise else (0, 1)
            return [fixed[0]] * schema.image_shape[2], [fixed[1]] * schema.image_shape[2]
        known = set(self.descriptions[site].schema.input_names if site >= 0 else schema.input_names)
        coded = [float(name in known) for name in schema.input_names[len(schema.numbers) :]]
        locations = [
            self._location(name, site) if self.plan.standardise else (0.0, 1.0)
            for name in schema.numbers
        ]
        centres = [mean for mean, _ in locations] + [0.0] * len(coded)
        return centres, [1 / spread if spread else 0.0 for _, spread in locations] + coded

    def _location(self, name: str, site: int) -> tuple[float, float]:
        """A rough mean and standard deviation, or (0, 0) where noise hides them."""
        entry = self.plan.dictionary.get(name)
        if entry and entry.range and entry.range != (0, 1):
            return sum(entry.range) / 2, (entry.range[1] - entry.range[0]) / 4
        sketches = [own.sketches[name] for own in self._noisy(site) if name in own.sketches]
        return locate(sketches) if sketches else (0.0, 1.0)


def locate(sketches: list[Sketch]) -> tuple[float, float]:
    """Takes values as uniform within the bins that stand out around each sign's peak."""
    noise = math.hypot(*(sketch.noise for sketch in sketches))
    zeros = sum(sketch.zeros for sketch in sketches)
    count, total, squares = zeros if zeros > _PEAK * noise else 0.0, 0.0, 0.0
    low, high = MAGNITUDES[:-1], MAGNITUDES[1:]
    for sign, sizes in zip((-1, 1), np.sum([s.sizes for s in sketches], axis=0), strict=True):
        if sizes.max() > _PEAK * noise:
            gaps_so_far = np.cumsum(sizes < _SHOULDER * noise)
            kept = sizes * (
                (gaps_so_far == gaps_so_far[sizes.argmax()]) & (sizes >= _SHOULDER * noise)
            )
            count += kept.sum()
            total += sign * kept @ (low + high) / 2
            squares += kept @ (low**2 + low * high + high**2) / 3
    if not squares:
        return 0.0, 0.0
    return float(total / count), math.sqrt(squares / count - (total / count) ** 2)
