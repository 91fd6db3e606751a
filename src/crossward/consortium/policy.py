"""Whether a request is one that the site's approved plan calls for."""

from collections.abc import Iterator
from typing import Any

from crossward.consortium.agreement import SENDS_OWN_MODEL, Agreement
from crossward.consortium.messages import ASKED, SUMMED
from crossward.plan import MOST_ROUNDS, Plan
from crossward.protocol.audit import Attack, Bin, LossGap, Observe, OwnRisk, Vary
from crossward.protocol.derive import Derive, Diagnose
from crossward.protocol.describe import Adopt, Count, Profile, Tally
from crossward.protocol.evaluate import Baseline, Score, Spread, Summarise, Total
from crossward.protocol.private import Residuals, Spent
from crossward.protocol.runs import EVERY_SITE, Subset, released_split
from crossward.protocol.sites import Request
from crossward.protocol.train import Contrast, Deliver, Release, Train, Validate
from crossward.schemes import SCHEMES

# Six candidates, at four lengths for `transfer`.
_MOST_CANDIDATES = 24
# A request that is not named here is replayed, so one that is forgotten costs only time.
_NEVER_REPLAYED = (
    *(Tally, Count, Profile, Contrast, Release, Deliver, Diagnose, Spent),
    *(Summarise, Total, Spread, Baseline, LossGap, Bin, Vary, OwnRisk),
)


def objection(request: Request[Any], mode: str, agreement: Agreement) -> str | None:
    """An error code, or None."""
    plan = agreement.plan
    if not isinstance(request, ASKED if mode == "ask" else SUMMED):
        return "unmasked" if isinstance(request, SUMMED) else "off-plan"
    subsets = _subsets(request)
    if isinstance(request, Train) and _shows_own_update(request, mode, subsets, agreement):
        return "unmasked"
    if isinstance(request, Tally) and any(subset.site != EVERY_SITE for subset in subsets):
        return "unmasked"
    return None if all(_conditions(request, subsets, plan, len(agreement.roster))) else "off-plan"


def is_own_part(request: Request[Any]) -> bool:
    """Whether the other sites add only zeros to this site's part, so that masks hide nothing."""
    return any(subset.site != EVERY_SITE for subset in _subsets(request)) or (
        isinstance(request, Contrast) and request.name == "alone"
    )


def changes_state(request: Request[Any], plan: Plan) -> bool:
    """Whether a restarted site must go through it again."""
    match request:
        case Train():
            return bool(request.keep or request.control or request.observation or plan.epsilon)
        case Validate():
            return request.remember is not None
        case Derive():
            return request.observation is not None
    return not isinstance(request, _NEVER_REPLAYED)


def _subsets(request: Request[Any]) -> list[Subset]:
    match request:
        case Train() | Derive():
            return [run.subset for run in request.runs]
        case Diagnose():
            return _subsets(request.fit)
        case Tally() | Count():
            return request.subsets
        case Validate() | Score() | Baseline() | Observe() | Attack() | Residuals() | Deliver():
            return request.models.subsets
    return []


def _shows_own_update(
    request: Train, mode: str, subsets: list[Subset], agreement: Agreement
) -> bool:
    if request.name in SENDS_OWN_MODEL and request.name in (agreement.plan.schemes or ()):
        return False
    # A run of one site's own has only zeros from the others to hide among.
    alone_in_sum = request.share is not None and any(s.site != EVERY_SITE for s in subsets)
    insiders = request.observation is not None and bool(request.observation.insiders)
    kept_model = request.share is not None and (request.name == "alone" or request.adaptation)
    return mode == "ask" or alone_in_sum or bool(kept_model) or (insiders and agreement.masked)


def _conditions(
    request: Request[Any], subsets: list[Subset], plan: Plan, sites: int
) -> Iterator[bool]:
    schemes = plan.schemes or ()
    counts = {"fold": plan.folds or 0, "half": plan.audit_runs or 0, "everyone": 1}
    counts["without"] = sites * plan.leave_site_out
    counts["all"] = int(released_split(plan).kind == "all")
    own_runs = "alone" in schemes or "ensemble" in schemes
    yield len(subsets) <= _MOST_CANDIDATES * sum(counts.values()) * (sites if own_runs else 1)
    for subset in subsets:
        split = subset.split
        yield 0 <= split.index < counts[split.kind] and split.fraction == 1
        yield subset.site == EVERY_SITE or (own_runs and 0 <= subset.site < sites)
        yield not (plan.epsilon and (split.tuning or split.kind == "everyone"))
    match request:
        case Train():
            yield request.name in schemes and request.passes == SCHEMES[request.name].passes
            yield 1 <= request.round <= (plan.rounds or MOST_ROUNDS["table"])
            yield 1 <= request.epochs <= plan.local_epochs and request.batch_size == plan.batch_size
            yield request.absence in (0, plan.site_dropout)
        case Derive() | Diagnose():
            yield "newton" in schemes and all(subset.site == EVERY_SITE for subset in subsets)
        case Deliver() | Residuals():
            yield request.name in schemes
        case Adopt():
            yield request.schema.outcome == plan.outcome and request.schema.task == plan.task
            yield set(request.subgroups) == set(plan.subgroups)
