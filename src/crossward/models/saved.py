"""A final model with its preprocessing: `model.json` and `weights.safetensors`."""

import json
import shutil
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from crossward.errors import Refusal
from crossward.models.pretrained import weights_file
from crossward.plan import Plan
from crossward.protocol.runs import Models, Scaling, Weights
from crossward.schema import Schema

FORMAT_VERSION = 1
# A frozen model carries its backbone, so that it needs no network and can meet no other weights.
_BACKBONE = "backbone.safetensors"
# What `predict` needs of the plan. The rest, such as file paths, does not travel with a model.
_KEPT_SETTINGS = {
    "model",
    "hidden",
    "site",
    "patient",
    "missing",
    "columns",
    "image",
    "dictionary",
    "horizon",
}


class _Description(BaseModel):
    format: int = FORMAT_VERSION
    scheme: str
    plan: Plan
    data_schema: Schema
    sites: tuple[str, ...]
    baselines: dict[str, float]


@dataclass(frozen=True)
class SavedModel:
    scheme: str
    plan: Plan
    schema: Schema
    models: Models
    """A stack of one; or of one a site, where each site has its own model."""
    sites: tuple[str, ...] = ()
    baselines: dict[str, float] = field(default_factory=dict)
    """Survival: each site's cumulative hazard at the plan's horizon, for a score of 0."""

    def save(self, folder: Path) -> None:
        models = self.models
        tensors = dict(vars(models.scaling))
        for n, member in enumerate(models.members):
            tensors |= {f"member/{n}/{name}": tensor for name, tensor in member.items()}
        if models.shares is not None:
            tensors["shares"] = torch.from_numpy(models.shares)
        plan = Plan.of(**self.plan.model_dump(include=_KEPT_SETTINGS))
        description = _Description(
            scheme=self.scheme,
            plan=plan,
            data_schema=self.schema,
            sites=self.sites,
            baselines=self.baselines,
        ).model_dump(mode="json", exclude_none=True)
        description["plan"] = plan.model_dump(mode="json", exclude_unset=True)
        folder.mkdir(parents=True)
        (folder / "model.json").write_text(json.dumps(description, indent=2), encoding="utf-8")
        contiguous = {name: tensor.contiguous() for name, tensor in tensors.items()}
        (folder / "weights.safetensors").write_bytes(save(contiguous))
        if self.schema.frozen:
            shutil.copyfile(weights_file(self.plan.pretrained), folder / _BACKBONE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / "model.json").read_bytes())
            if stored["format"] != FORMAT_VERSION:
                raise ValueError(f"its format is {stored['format']}, so upgrade Crossward")
            description = _Description.model_validate(stored)
            if description.data_schema.frozen:
                backbone = (folder / _BACKBONE).resolve(strict=True)
                description.plan = description.plan.changed(frozen=True, pretrained=backbone)
            models = _unpack(load_file(folder / "weights.safetensors"))
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise Refusal(
                f"{folder} cannot be read as a saved model ({error}). "
                "Name a folder such as RESULTS/models/fedavg, as a study wrote it."
            ) from None
        return cls(
            description.scheme,
            description.plan,
            description.data_schema,
            models,
            description.sites,
            description.baselines,
        )


def _unpack(tensors: dict[str, Tensor]) -> Models:
    scaling = Scaling(*(tensors.pop(part.name) for part in fields(Scaling)))
    shares = tensors.pop("shares").numpy() if "shares" in tensors else None
    members: dict[int, Weights] = {}
    for label, tensor in tensors.items():
        _, member, name = label.split("/", 2)
        members.setdefault(int(member), {})[name] = tensor
    return Models([], scaling, [members[n] for n in range(len(members))], shares)
