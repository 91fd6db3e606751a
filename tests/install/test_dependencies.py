"""What the source imports, what pyproject.toml declares, and what refusals say to install."""

import ast
import re
import shlex
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: own for name, own in PROJECT["optional-dependencies"].items() if name != "dev"}
USED_THROUGH = {"dask": "distributed", "onnx": "onnx-ir", "onnxscript": "onnx-ir"}
"""Dask's extra brings `distributed`, and torch's exporter imports the other two."""


def nodes():
    for path in ROOT.glob("src/**/*.py"):
        yield from ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def test_imports_and_declared_dependencies_are_the_same():
    modules = set()
    for node in nodes():
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    homes = packages_distributions()
    outside = modules - sys.stdlib_module_names - {"crossward"}
    imported = {canonicalize_name(homes[module][0]) for module in outside}
    declared = names(PROJECT["dependencies"]).union(*map(names, EXTRAS.values()))
    assert imported == {USED_THROUGH.get(name, name) for name in declared}


def test_every_dependency_has_a_tested_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().split()
    pins = {canonicalize_name(name): pin for name, pin in (line.split("==") for line in lines)}
    for own in (PROJECT["dependencies"], *EXTRAS.values()):
        for requirement in map(Requirement, own):
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_each_install_command_names_an_extra_and_exactly_its_packages():
    """Never the project's own name, which an index could answer with a stranger's package."""
    texts = [str(node.value) for node in nodes() if isinstance(node, ast.Constant)]
    commands = [found for text in texts for found in re.findall(r"pip install((?: '.+?')*)", text)]
    assert {tuple(shlex.split(line)) for line in commands} == set(map(tuple, EXTRAS.values()))
    assert set(re.findall(r"extra `(\w+)`", " ".join(texts))) == set(EXTRAS)
