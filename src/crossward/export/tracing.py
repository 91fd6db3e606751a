"""Turns a module into ONNX's bytes, with PyTorch's exporter."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from crossward.errors import Refusal

_OPSET = 18


def to_onnx(
    module: nn.Module, inputs: dict[str, Tensor], output: str, metadata: dict[str, str]
) -> bytes:
    batch = torch.export.Dim("batch")
    shapes = ({name: {0: batch} for name in inputs},)
    with _quiet(), _as_refusal(), torch.no_grad():
        program = torch.export.export(module, (inputs,), dynamic_shapes=shapes)
        _turn_autocast_off(program)
        exported = torch.onnx.export(
            program,
            input_names=list(inputs),
            output_names=[output],
            dynamic_shapes=shapes,
            opset_version=_OPSET,
            verbose=False,
        )
    assert exported is not None
    # The exporter notes stack traces, which name this machine's files.
    ClearMetadataAndDocStringPass()(exported.model)
    exported.model.metadata_props.update(metadata)
    return exported.model_proto.SerializeToString()


def _turn_autocast_off(program: torch.export.ExportedProgram) -> None:
    """The file is float32, whatever the exporting machine's hardware would train in."""
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in list(module.graph.nodes):
                if node.target is torch.ops.higher_order.wrap_with_autocast:
                    node.update_arg(2, False)  # Its `enabled`.
                elif node.target is torch.ops.aten._assert_tensor_metadata.default:
                    module.graph.erase_node(node)
            module.recompile()


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Refusal(
            f"The model cannot be exported ({type(error).__name__}). A custom module must take "
            "any batch size, use only operators that ONNX has, and not branch on its values."
        ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and of packages that no model here uses."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
