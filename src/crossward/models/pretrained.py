"""Where ResNet-18's pretrained weights come from: the user's file, or one pinned download."""

import hashlib
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from crossward.errors import Refusal
from crossward.protocol.runs import Weights

REPOSITORY = "timm/resnet18.a1_in1k"
_FILE = "model.safetensors"
_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
_SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
_BY_HAND = f"fetch {_FILE} of {REPOSITORY} from Hugging Face and pass it as --pretrained FILE"


def weights_file(given: Path | None) -> Path:
    return given or _download()


def read_weights(given: Path | None, shapes: dict[str, tuple[int, ...]]) -> Weights:
    """The tensors that `shapes` names. Any others, such as ImageNet's head, are left."""
    path = weights_file(given)
    try:
        stored = load_file(path)
    except (OSError, SafetensorError) as error:
        raise Refusal(
            f"{path} cannot be read as resnet18's weights ({error}). Give a safetensors file, "
            f"such as {_FILE} of {REPOSITORY}."
        ) from None
    for name, shape in shapes.items():
        if name not in stored or stored[name].shape != shape or not stored[name].isfinite().all():
            raise Refusal(
                f"{path} has no finite '{name}' of shape {shape}, so it is not a ResNet-18 under "
                f"timm's names. Give a file like {_FILE} of {REPOSITORY}."
            )
    # A deeper ResNet has all of these too, and would run with blocks left out.
    if extra := [name for name in stored if ".conv" in name and name not in shapes]:
        raise Refusal(f"{path} has '{extra[0]}', which ResNet-18 lacks. Give ResNet-18's weights.")
    return {name: stored[name].float().clone() for name in shapes}


def _download() -> Path:
    """A revision that is already in Hugging Face's cache needs no network."""
    try:
        from huggingface_hub import constants, hf_hub_download
    except ImportError:
        raise Refusal(
            "Downloading resnet18's weights needs the extra `imaging`. In Crossward's environment, "
            f"run pip install 'huggingface-hub>=1,<3' 'pydicom>=3,<4'; or {_BY_HAND}."
        ) from None
    constants.HF_HUB_DISABLE_TELEMETRY = True
    # Plain HTTPS: the Xet client is a separate program with settings of its own.
    constants.HF_HUB_DISABLE_XET = True
    try:
        path = Path(hf_hub_download(REPOSITORY, _FILE, revision=_REVISION, token=False))
    except Exception as error:  # Its HTTP client's errors share no base with its own.
        raise Refusal(
            f"resnet18's weights could not be downloaded ({type(error).__name__}). "
            f"Check the network, or {_BY_HAND}."
        ) from error
    if hashlib.sha256(path.read_bytes()).hexdigest() != _SHA256:
        raise Refusal(f"{path.resolve()} fails its checksum. Delete it to download it again.")
    return path
