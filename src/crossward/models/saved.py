"""A final model with its preprocessing: `model.json` and `weights.safetensors`."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from crossward.models.pretrained import weights_file
from crossward.plan import Plan
from crossward.protocol.runs import Models, Scaling, Weights
from crossward.schema import Schema
from crossward.storage.atomic import write_atomically
from crossward.storage.documents import (
    FORMAT_VERSION,
    check_digests,
    file_digest,
    read_document,
    reading,
    write_document,
)

_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"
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
    format: int
    scheme: str
    plan: Plan
    data_schema: Schema
    sites: tuple[str, ...]
    baselines: dict[str, float]
    sha256: dict[str, str] = {}
    """Version 0.1.0 wrote none."""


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
        contiguous = {name: tensor.contiguous() for name, tensor in tensors.items()}
        files = {_WEIGHTS: save(contiguous, {"crossward_format": str(FORMAT_VERSION)})}
        if self.schema.frozen:
            files[_BACKBONE] = weights_file(self.plan.pretrained).read_bytes()
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_atomically(folder / name, content)
        plan = Plan.of(**self.plan.model_dump(include=_KEPT_SETTINGS))
        description = _Description(
            format=FORMAT_VERSION,
            scheme=self.scheme,
            plan=plan,
            data_schema=self.schema,
            sites=self.sites,
            baselines=self.baselines,
        ).model_dump(mode="json", exclude_none=True)
        description["plan"] = plan.model_dump(mode="json", exclude_unset=True)
        description["sha256"] = {name: file_digest(folder / name) for name in files}
        write_document(folder / _DESCRIPTION, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        remedy = "Name a folder such as RESULTS/models/fedavg, as a study wrote it."
        with reading(folder / _DESCRIPTION, remedy):
            description = _Description.model_validate(read_document(folder / _DESCRIPTION))
        check_digests(folder, description.sha256, remedy)
        if description.data_schema.frozen:
            with reading(folder / _BACKBONE, remedy):
                backbone = (folder / _BACKBONE).resolve(strict=True)
            description.plan = description.plan.changed(frozen=True, pretrained=backbone)
        with reading(folder / _WEIGHTS, remedy, SafetensorError):
            models = _unpack(load_file(folder / _WEIGHTS))
            _check_fit(models, description)
        return cls(
            description.scheme,
            description.plan,
            description.data_schema,
            models,
            description.sites,
            description.baselines,
        )


def _check_fit(models: Models, description: _Description) -> None:
    """Where there is no SHA-256, this still tells most other models' weights."""
    shape = (len(description.sites) or 1, len(description.data_schema.input_names))
    if not models.members or models.scaling.centre.shape != shape:
        raise ValueError(f"it does not fit the {_DESCRIPTION} beside it")


def _unpack(tensors: dict[str, Tensor]) -> Models:
    scaling = Scaling(*(tensors.pop(part.name) for part in fields(Scaling)))
    shares = tensors.pop("shares").numpy() if "shares" in tensors else None
    members: dict[int, Weights] = {}
    for label, tensor in tensors.items():
        _, member, name = label.split("/", 2)
        members.setdefault(int(member), {})[name] = tensor
    return Models([], scaling, [members[n] for n in range(len(members))], shares)
