"""What every site approves: the plan, the roster with its keys, and whether sums are masked."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from crossward.consortium.masks import FEWEST_SITES
from crossward.errors import refuse_if_any
from crossward.plan import Plan, SchemeName
from crossward.resolve import Outline, resolve_outline

SITE_ID = r"^[a-z][a-z0-9-]{0,40}$"
SENDS_OWN_MODEL = ("ensemble", "transfer", "cyclic")
STAYS_AT_SITE = ("alone", "personalised")


class Member(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: Annotated[str, Field(pattern=SITE_ID)]
    """The name on its certificate."""
    name: str
    key: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Agreement(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    study: str
    """Random, so that no two studies share masks."""
    plan: Plan
    roster: tuple[Member, ...]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for field in ("id", "key"):
            if len({getattr(member, field) for member in self.roster}) < max(len(self.roster), 2):
                raise ValueError(f"the roster needs two or more sites, each with its own {field}")
        return self

    @classmethod
    def draw_up(cls, given: Plan, outline: Outline, roster: Sequence[Member]) -> Self:
        refuse_if_any(list(only_simulated(given)))
        plan = resolve_outline(given, outline)
        left_out = ("pooled", *(SENDS_OWN_MODEL if given.schemes is None else ()))
        plan = plan.changed(
            data=(),
            jobs=None,
            device=None,
            schemes=[s for s in plan.schemes or () if s not in left_out],
        )
        return cls(study=secrets.token_hex(16), plan=plan, roster=tuple(roster))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def code(self) -> str:
        """For people to compare. 128 bits, since whoever writes an agreement could seek a twin."""
        return "-".join(self.digest[n : n + 4] for n in range(0, 32, 4))

    @property
    def masked(self) -> bool:
        return len(self.roster) >= FEWEST_SITES

    @property
    def exposures(self) -> list[str]:
        """The ways in which a site's own model or update can be seen. They need its consent."""
        schemes = [name for name in self.plan.schemes or () if name in SENDS_OWN_MODEL]
        reasons = {
            "With two sites, secure sums cannot protect: either site, with the sum, can subtract "
            "its own part. So updates and statistics are sent unmasked.": not self.masked,
            f"In {', '.join(schemes)}, your site's own model goes to the coordinator and to the "
            "other sites. It cannot be masked.": bool(schemes),
            "Sums are also taken without some sites (leave_site_out, site_dropout). The difference "
            "between two sums can show one site's part.": self.plan.leave_site_out
            or self.plan.site_dropout > 0,
        }
        return [reason for reason, applies in reasons.items() if applies]

    @property
    def models_per_patient(self) -> int:
        """Under DP: how many models hold any one patient. Noisy sums leave even for `alone`'s."""
        plan = self.plan
        audited = (plan.audit_runs or 0) // plan.audit_block * (plan.audit_block - 1)
        each = (
            max((plan.folds or 1) - 1, 1) + (plan.folds != 1 and not plan.audit_released) + audited
        )
        return each * len(plan.schemes or ())

    @property
    def total_epsilon(self) -> float | None:
        """By plain addition, which is always valid."""
        return self.plan.budget and self.plan.budget * self.models_per_patient


def only_simulated(plan: Plan) -> Iterator[str]:
    if plan.schemes and "pooled" in plan.schemes and plan.schemes != get_args(SchemeName):
        yield "pooled needs all records in one place. Leave it out of the plan's schemes."
    if plan.model == "custom" or plan.pretrained:
        yield "A site runs only its installed models and weights. Use linear, mlp, cnn or resnet18."
    if len(plan.epsilon) > 1:
        yield "Across real sites, every epsilon is really spent. Give one value."
    if plan.sweep:
        yield "--sweep runs only in a simulated study. Leave it out."
    if plan.scheduler:
        yield "--scheduler sends all records to a cluster, which real sites never do. Leave it out."
