"""Answers the closed list of requests for the sites whose rows are in this process."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from typing import Any

from crossward.arrays import Ints
from crossward.codec import encode
from crossward.data.cohort import Cohort
from crossward.evaluation.metrics import metrics_for
from crossward.models.build import build_architecture
from crossward.models.custom import Factory
from crossward.plan import Plan
from crossward.protocol.audit import Attack, Bin, LossGap, Observe, OwnRisk, Vary
from crossward.protocol.derive import Derive, Diagnose
from crossward.protocol.describe import Adopt, Count, Describe, Profile, Tally
from crossward.protocol.evaluate import Baseline, Score, Spread, Summarise, Total
from crossward.protocol.private import Residuals, Spent
from crossward.protocol.runs import Models, Scaling, Subset
from crossward.protocol.sites import Request
from crossward.protocol.train import Contrast, Deliver, Forget, Mark, Release, Train, Validate
from crossward.randomness import Entropy
from crossward.schema import Schema
from crossward.site.attacks.answering import read_scores
from crossward.site.auditing import Auditing
from crossward.site.deriving import Deriving
from crossward.site.describing import Tallies, describe
from crossward.site.holdings import Holdings
from crossward.site.inputs import make_inputs
from crossward.site.keeping import Keeping
from crossward.site.machine import Machine
from crossward.site.measuring import Measuring
from crossward.site.predictor import Predictor
from crossward.site.private import Private
from crossward.site.profiling import profile
from crossward.site.records import Asked, Records
from crossward.site.scoring import Scoring
from crossward.site.statistics import Statistics
from crossward.site.subgroups import Subgroups
from crossward.site.tracing import Traces
from crossward.site.trainer import Trainer
from crossward.site.training import Training
from crossward.site.validating import Validating
from crossward.tasks import task_for
from crossward.training.preprocessing import scaling_from


class Host:
    """With several sites asked at once, they share one stack and the reply is their sum."""

    def __init__(
        self,
        cohort: Cohort,
        plan: Plan,
        secrets: list[int],
        machine: Machine,
        factory: Factory | None = None,
        entropy: int | None = None,
        real: bool = False,
    ) -> None:
        """Under DP, hosts with the same `entropy` draw the same splits and noisy descriptions."""
        self._plan, self._machine, self._factory = plan, machine, factory
        self._records = Records(cohort, secrets, plan, entropy, real)
        self._private = Private(self._records, plan) if plan.epsilon else None
        self._ledgers = self._private.ledgers if self._private else []

    def answer(self, request: Request[Any], asked: Asked) -> Any:
        match request:
            case Describe() if self._private:
                return self._private.describe(asked[0])
            case Describe():
                return describe(self._records, asked[0])
            case Adopt():
                return self._adopt(request)
            case Tally() if not self._private:
                return self._tallies.tally(request, asked)
            case Count() if not self._private:
                return self._tallies.count(request.subsets, asked)
            case Train():
                scaling = self._scaling([run.subset for run in request.runs], request.scaling)
                return self._training.train(replace(request, scaling=scaling), asked)
            case Release():
                return self._resolve(request.models).only(request.run, asked[0])
            case Forget():
                self._keeping.forget(request.name)
                return self._validating.forget(request.name)
            case Validate():
                models = self._resolve(request.models)
                return self._validating.validate(request, models, asked)
            case Mark():
                return self._validating.mark(request)
            case Contrast():
                return self._validating.contrast(request)
            case Score():
                models = self._resolve(request.models)
                return self._scoring.score(request, models, asked)
            case Baseline():
                models = self._resolve(request.models)
                return self._scoring.released_baseline(models, request.run, asked[0])
            case Derive() if not self._private:
                return self._deriving.derive(request, asked)
            case Diagnose() if not self._private:
                return self._deriving.diagnose(request.fit, asked)
            case Profile() if not self._private:
                return profile(self._records, asked[0], self._schema)
            case Summarise():
                return self._measuring.summarise(request, asked)
            case Total():
                return self._measuring.total(request.selection, asked)
            case Spread():
                return self._measuring.spread(request, asked)
            case Observe():
                sites = [tuple(set(asked) & set(request.sites))] * len(request.phases)
                return self._auditing.observe("others", request.models, request.phases, sites)
            case Attack():
                models = self._resolve(request.models)
                return self._auditing.attack(models, request.observers, asked)
            case LossGap() | Bin() | Vary() | OwnRisk():
                return read_scores(self._auditing, request, asked, self._plan.min_cell)
            case Residuals() if self._private:
                models = self._resolve(request.models)
                return self._private.residuals(request.name, models, asked, self._predictor)
            case Spent() if self._private:
                return self._private.account(request.name, asked[0])
        raise TypeError(f"a site does not answer {type(request).__name__}")

    def own_model(self, request: Deliver, site: int) -> tuple[Schema, Models, float | None]:
        """A stack of one, and the site's baseline hazard for it."""
        stack, run = self._resolve(request.models), request.run
        baseline = self._scoring.released_baseline(stack, run, site) if self._plan.horizon else None
        return self._schema, stack.only(run, site), baseline

    def most_exposed_rows(self, site: int) -> Ints:
        return self._auditing.most_exposed_rows(site)

    def hides_events(self, site: int) -> bool:
        return self._records.census(self._scoring.evaluated((site,))).events is None

    def holdings(self, name: str, models: Models) -> Holdings:
        """Of the scheme just fitted: the attack uses its traces up."""
        traces = self._auditing.traces
        return Holdings(
            self._keeping.resolve(models) if models.kept else None,
            [(site, trace) for site, own in traces.items() for trace in own.portable()],
            [(site, ledger.page(name)) for site, ledger in enumerate(self._ledgers)],
        )

    def absorb(self, name: str, holdings: Holdings) -> None:
        """Leaves the host as if it had fitted the scheme itself."""
        for site, page in holdings.pages:
            self._ledgers[site].absorb(page)
        if holdings.kept:
            self._keeping.absorb(name, holdings.kept)
        for site, trace in holdings.traces:
            empty = Traces(self._plan.audit_runs or 0, trace.sums.shape[-1])
            self._auditing.traces.setdefault(site, empty).absorb(trace)

    def wipe(self, name: str) -> None:
        """Leaves a replica as if it had never fitted the scheme, but for the noise drawn."""
        self.answer(Forget(name), ())
        self._auditing.traces.clear()
        for ledger in self._ledgers:
            ledger.strike(name)

    def draw_own_noise(self) -> None:
        """Copies of a host share every draw so far. No two may share the noise of training."""
        self._records.entropy = Entropy()

    def fingerprint(self) -> str:
        """Of all that a replica works out for itself before training, and must have alike."""
        private, sites = self._private, range(len(self._records.site_rows))
        noisy = [private.describe(site) for site in sites] if private else []
        drawn = encode([self._schema, self._records.patients.keys.view("int64"), noisy])
        return hashlib.sha256(drawn).hexdigest()

    def _resolve(self, models: Models) -> Models:
        scaling = self._scaling(models.subsets, models.scaling)
        return self._keeping.resolve(replace(models, scaling=scaling))

    def _scaling(self, subsets: list[Subset], given: Scaling) -> Scaling:
        return self._own_scaling(tuple(subsets)) if given.is_left_to_site else given

    def _work_out_scaling(self, subsets: tuple[Subset, ...]) -> Scaling:
        everywhere = tuple(range(len(self._records.site_rows)))
        moments = self._tallies.tally(Tally(list(subsets)), everywhere)
        return scaling_from(moments, self._plan, self._schema)

    def _adopt(self, request: Adopt) -> None:
        records, machine, plan, schema = self._records, self._machine, self._plan, request.schema
        if not records.real:
            self.draw_own_noise()
        task = task_for(schema)
        architecture = build_architecture(plan, schema, self._factory)
        inputs = make_inputs(records.cohort.features, plan, schema, machine)
        targets = task.targets(records.truth).to(machine.device)
        self._predictor = predictor = Predictor(
            machine, architecture, task, inputs, records.cohort.site
        )
        trainer = Trainer(machine, architecture, task, inputs, targets, plan.batch_size)
        self._tallies = Tallies(records, inputs, schema, machine.device)
        subgroups, statistics = (
            Subgroups(records, request.subgroups),
            Statistics(records, schema, plan),
        )
        self._schema, self._own_scaling = schema, lru_cache(1)(self._work_out_scaling)
        self._auditing = auditing = Auditing(records, predictor, subgroups, plan)
        self._keeping = Keeping(architecture.trainable, len(records.site_rows))
        self._training = Training(records, trainer, self._keeping, auditing, self._private, schema)
        self._deriving = Deriving(records, predictor, auditing)
        self._validating = Validating(records, predictor)
        self._scoring = Scoring(records, predictor, statistics, plan)
        metrics = metrics_for(schema, plan)
        self._measuring = Measuring(records, self._scoring, statistics, subgroups, metrics)
