"""The architecture of a saved model, checked against its weights."""

from crossward.errors import Refusal
from crossward.models.architecture import Architecture
from crossward.models.build import build_architecture
from crossward.models.custom import Factory
from crossward.models.resnet import Resnet
from crossward.models.saved import SavedModel


def architecture_of(saved: SavedModel, factory: Factory | None) -> Architecture:
    architecture = build_architecture(saved.plan, saved.schema, factory)
    if isinstance(architecture, Resnet):
        # Its starting weights would need the network.
        expected = architecture.shapes
    else:
        expected = {name: tuple(w.shape) for name, w in architecture.initial(0).items()}
    shapes = [{name: w.shape[1:] for name, w in member.items()} for member in saved.models.members]
    if any(own != expected for own in shapes):
        raise Refusal(
            f"The saved weights of {saved.scheme} do not fit its model. Pass the factory that the "
            "study used, or copy the model's folder again."
        )
    return architecture
