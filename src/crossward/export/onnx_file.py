"""Checks what is asked for, and writes the ONNX file."""

from importlib.util import find_spec
from pathlib import Path

from crossward.data.spelling import canonical
from crossward.errors import Refusal
from crossward.export.graph import Graph, example_inputs
from crossward.export.metadata import OUTPUT_NAMES, metadata
from crossward.models.custom import Factory
from crossward.models.saved import SavedModel
from crossward.storage.atomic import check_output, write_output

# A protocol buffer holds 2 GiB, the graph included.
_MOST_BYTES = 2 * 10**9


def export_onnx(
    saved: str | Path | SavedModel,
    out: str | Path,
    *,
    site: str | None = None,
    model: Factory | None = None,
    overwrite: bool = False,
) -> None:
    """Writes a saved model, preprocessing included, as one ONNX file.

    `saved` is a folder such as `results/models/fedavg`, or one of `Results.models`. `site` picks
    the model where each site has its own. `model` is the factory of a custom model.
    """
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise Refusal(
            "Export needs the extra `export`. In Crossward's environment, run "
            "pip install 'onnx>=1.17' 'onnx-ir>=0.1.10' 'onnxscript>=0.5'"
        )
    from crossward.export.tracing import to_onnx

    out = Path(out)
    check_output(out, overwrite)
    saved = saved if isinstance(saved, SavedModel) else SavedModel.load(Path(saved))
    run, schema = _run_of(saved, site), saved.schema
    if sum(w[run].nbytes for member in saved.models.members for w in member.values()) > _MOST_BYTES:
        raise Refusal(f"{saved.scheme} is over 2 GB, an ONNX file's limit. Export another scheme.")
    graph = Graph(saved, run, model).eval()
    content = to_onnx(
        graph, example_inputs(schema), OUTPUT_NAMES[schema.task], metadata(saved, run)
    )
    write_output(out, content, overwrite)


def _run_of(saved: SavedModel, site: str | None) -> int:
    if not saved.sites:
        if site is not None:
            raise Refusal(f"{saved.scheme} has one model for all sites. Leave --site out.")
        return 0
    known = [canonical(name) for name in saved.sites]
    if site is None or canonical(site) not in known:
        raise Refusal(
            f"{saved.scheme} has one model a site. "
            f"Pass --site with one of: {', '.join(saved.sites)}."
        )
    return known.index(canonical(site))
