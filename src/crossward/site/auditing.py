"""A site's side of the membership audit."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch

from crossward.arrays import Bools, Floats, Ints
from crossward.audit.roc import score_bins
from crossward.plan import Plan
from crossward.protocol.audit import MOST_EXPOSED, NEGATIVE_CONTROL, Gap, Observers, Scope, View
from crossward.protocol.runs import EVERY_SITE, POOL, Models
from crossward.site.attacks.panel import Panel
from crossward.site.attacks.suite import Signals, Suite
from crossward.site.attacks.tallying import Scored, loss_gap
from crossward.site.predictor import Predictor
from crossward.site.records import NO_ROWS, Asked, Records
from crossward.site.subgroups import Subgroups
from crossward.site.tracing import Traces

# Runs times patients. Below this an attack is mostly Python, and threads only fight for the GIL.
_WORTH_A_THREAD = 2**15


class Auditing:
    def __init__(self, records: Records, predictor: Predictor, subgroups: Subgroups, plan: Plan):
        self._records, self._predictor, self._subgroups = records, predictor, subgroups
        self._runs, self._released = plan.audit_runs or 0, plan.audit_released
        self.panels = [
            Panel(records, site, self._runs, predictor.inputs, predictor.machine)
            for site in range(len(records.site_rows))
        ]
        self.traces: dict[int, Traces] = {}
        self._bins: dict[tuple[View, int], Ints] = {}
        self._exposed: dict[tuple[str, int], Bools] = {}
        self._losses: dict[int, Floats] = {}

    def observe(self, kind: str, models: Models, phases: Ints, sites: Sequence[Asked]) -> None:
        """Adds each model's signal on the patients of its `sites`, unless its phase is -1."""
        for asked in {own for own, phase in zip(sites, phases, strict=True) if own and phase >= 0}:
            seen = np.array([own == asked for own in sites]) & (phases >= 0)
            sizes = [len(self.panels[site].rows) for site in asked]
            rows = np.concatenate([self.panels[site].rows for site in asked])
            logits = self._predictor.logits(models, [rows if own else NO_ROWS for own in seen])
            chosen = np.flatnonzero(seen)
            scaling = models.scaling.take(chosen)
            runs = [models.subsets[n].split.index for n in chosen]
            by_site = logits.view(len(chosen), len(rows), logits.shape[1]).split(sizes, 1)
            for site, own in zip(asked, by_site, strict=True):
                truth = self._records.truth.take(self.panels[site].rows)
                signals = self._predictor.task.signals(own, scaling.gain, scaling.offset, truth)
                for phase, run, signal in zip(phases[chosen].tolist(), runs, signals, strict=True):
                    self.trace(kind, phase, run, site, signal)

    def trace(self, kind: str, phase: int, run: int, site: int, signal: Floats) -> None:
        if site not in self.traces:
            self.traces[site] = Traces(self._runs, len(self.panels[site].rows))
        self.traces[site].add(kind, phase, run, signal)

    def attack(self, models: Models, observers: Observers, asked: Asked) -> None:
        def attack(site: int) -> None:
            self.attack_site(site, self._predictions(models, site), observers)

        sizes, machine = [self.panels[site].size for site in asked], self._predictor.machine
        # A site a core. A lone site, or a convolutional model's, spreads its own predictions.
        large = max(sizes) * self._runs >= _WORTH_A_THREAD
        if large and len(asked) > 1 and self._predictor.architecture.stacks:
            list(machine.map(attack, [asked[n] for n in np.argsort(sizes)[::-1]]))
        else:
            list(map(attack, asked))

    # A diverged model's signals overflow. It is reported, and its figures are marked.
    @np.errstate(over="ignore", invalid="ignore")
    def attack_site(self, site: int, values: torch.Tensor, observers: Observers) -> None:
        """`values` are the runs' predictions, [runs, the panel's rows, ...]."""
        panel = self.panels[site]
        traces = self.traces.pop(site, Traces(self._runs, len(panel.rows)))
        if not panel.size:
            self._losses[site] = np.empty((self._runs, 0))
            return
        task, shape = self._predictor.task, values.shape[:2]
        predictions = values.flatten(0, 1).numpy()
        truth = self._records.truth.take(np.tile(panel.rows, self._runs))
        truth = truth.within(np.repeat(np.arange(self._runs), len(panel.rows)))
        losses = panel.by_patient(task.losses(predictions, truth).reshape(shape))
        signals = Signals(
            panel.by_patient(task.signal(predictions, truth).reshape(shape)),
            task.log_likelihood(losses),
            {
                name: [panel.by_patient(part) for part in traces.read(name)]
                for name in {name for own in observers.values() for name in own}
            },
        )
        suite = Suite(panel.member, panel.block, panel.neighbours)
        scores = suite.scores(signals, observers)
        scores |= suite.controls(signals, panel.false_coins(), panel.trained_on())
        scores[View("outsider", "shokri")] = panel.shokri(task.shokri_inputs(predictions, truth))
        self._bins |= {
            (view, site): score_bins(own).astype(np.int16) for view, own in scores.items()
        }
        exposed = suite.most_exposed(signals, observers)
        self._exposed |= {(observer, site): own for observer, own in exposed.items()}
        self._losses[site] = losses

    def scored(self, view: View, scope: Scope, asked: Asked) -> Scored:
        sites = [site for site in asked if self.panels[site].size]
        runs = np.arange(1 if self._released else self._runs)
        if scope == MOST_EXPOSED:
            runs = runs[runs // self._records.patients.block % 2 == 0]
        bins: list[Ints] = [np.empty((len(runs), 0), np.int16)]
        members: list[Bools] = [np.empty((len(runs), 0), bool)]
        groups: list[Ints] = [NO_ROWS]
        for site in sites:
            panel, group = self.panels[site], self._groups(view, scope, site)
            member = panel.false_coins() if view == NEGATIVE_CONTROL else panel.member
            bins.append(self._bins[view, site][runs].compress(group >= 0, axis=1))
            members.append(member[runs].compress(group >= 0, axis=1))
            groups.append(group[group >= 0])
        return Scored(
            np.hstack(bins), np.hstack(members), np.concatenate(groups), len(scope.groups)
        )

    def most_exposed_rows(self, site: int) -> Ints:
        """The first rows of those most exposed to an outsider in the last attack."""
        panel = self.panels[site]
        return panel.first_rows[self._exposed["outsider", site]] if panel.size else NO_ROWS

    def gap(self, asked: Asked) -> Gap:
        runs = slice(1 if self._released else self._runs)
        losses = np.hstack([self._losses[site][runs] for site in asked])
        member = np.hstack([self.panels[site].member[runs] for site in asked])
        sizes = [self.panels[site].size for site in asked]
        return loss_gap(losses, member, np.repeat(np.arange(len(asked)), sizes))

    def _groups(self, view: View, scope: Scope, site: int) -> Ints:
        """Each patient's position in the scope's groups, or -1."""
        panel = self.panels[site]
        if scope == MOST_EXPOSED:
            return self._exposed[view.observer, site].astype(int) - 1
        if scope.kind == "subgroup":
            return self._subgroups.codes(scope.column)[panel.first_rows]
        return panel.classes if scope.kind == "class" else np.zeros(panel.size, dtype=int)

    def _predictions(self, models: Models, site: int) -> torch.Tensor:
        """Of the audit's runs, in order, on the site's panel."""
        rows = self.panels[site].rows
        audited = [
            s.split.kind == "half" and s.site in (site, EVERY_SITE, POOL) for s in models.subsets
        ]
        flat = self._predictor.predict(models, [rows if own else NO_ROWS for own in audited])
        runs = [subset.split.index for subset in compress(models.subsets, audited)]
        return flat.view(len(runs), len(rows), flat.shape[1])[np.argsort(runs)]
