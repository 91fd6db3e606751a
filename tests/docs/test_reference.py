"""The reference pages name all that the product has, and nothing else."""

import ast
import dataclasses
import inspect
import re
from typing import get_args

import pandas as pd
import pytest
from docs.manual import ROOT, commands, flags_in, options, quoted, rows, spans
from helpers import COLUMNS, FIXED, clinic, follow_up

import crossward
from crossward import Plan, Results
from crossward.consortium.site_folder import SiteSettings
from crossward.evaluation.metrics import metrics_for
from crossward.external.result import ModelAudit
from crossward.external.settings import SETTINGS
from crossward.plan import Entry, SchemeName, flag
from crossward.report.wording import ATTACKS, OBSERVERS
from crossward.schema import Schema


def by_name(page, heading):
    """Table rows, under each name that their first cell quotes."""
    return {name: row for row in rows(page, heading) for name in quoted(row[0])}


def values_of(key, schema):
    """At any depth of a JSON schema."""
    if isinstance(schema, dict):
        yield from [schema[key]] if key in schema else []
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from values_of(key, part)


def numbers_in(text):
    found = re.findall(r"\d[\d,]*(?:\.\d+)?(?:e-\d+)?", text.replace("2^63", str(2**63)))
    return {float(number.replace(",", "")) for number in found}


def test_the_plan_lists_every_setting():
    assert set(by_name("plan.md", "Setting")) == set(Plan.model_fields)
    assert set(quoted(by_name("plan.md", "Setting")["dictionary"][2])) == set(Entry.model_fields)


def test_the_plan_gives_each_default():
    documented = by_name("plan.md", "Setting")
    for images in (False, True):
        for name, value in Plan().with_defaults(images):
            cell = documented[name][1]
            for default in value if isinstance(value, tuple) else [value]:
                if isinstance(default, bool | str):
                    assert str(default).lower() in quoted(cell), name
                elif isinstance(default, int | float):
                    assert default in numbers_in(cell), name


def test_the_plan_gives_each_range():
    documented = by_name("plan.md", "Setting")
    for name, schema in Plan.model_json_schema()["properties"].items():
        keys = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
        bounds = {bound for key in keys for bound in values_of(key, schema)}
        assert bounds <= numbers_in(documented[name][2]), name
        choices = {choice for own in values_of("enum", schema) for choice in own}
        assert name == "schemes" or choices <= set(quoted(" ".join(documented[name]))), name


def test_schemes_attacks_observers_and_site_rules_are_explained():
    assert set(by_name("methods.md", "Scheme")) == set(get_args(SchemeName))
    assert set(by_name("privacy.md", "Attack")) >= set(ATTACKS)
    assert set(by_name("privacy.md", "Observer")) == set(OBSERVERS)
    assert set(by_name("consortium.md", "Setting")) == set(SiteSettings.model_fields)
    assert set(map(flag, SETTINGS)) <= set(spans("audit-elsewhere.md"))


def test_every_command_and_option_is_listed():
    listed = {
        re.match(r"`([a-z ]+?)( [^a-z]|`)", row[0])[1]: row for row in rows("cli.md", "Command")
    }
    runnable = {name: own for name, own in commands().items() if not hasattr(own, "commands")}
    assert set(listed) == set(runnable)
    settings = {flag(prefix + name) for name in Plan.model_fields for prefix in ("", "no_")}
    for name, (synopsis, others, _) in listed.items():
        implied = {"--help", *(settings if "settings" in others else ())}
        assert flags_in(f"{synopsis} {others}") == options(runnable[name]) - implied, name


def test_every_public_name_is_listed_with_its_parameters():
    own = spans("api.md")
    for name in crossward.__all__:
        public = getattr(crossward, name)
        if inspect.isclass(public):
            assert name in own
            continue
        signature = inspect.signature(public)
        bare = [
            p.replace(annotation=p.empty, default=p.empty) for p in signature.parameters.values()
        ]
        assert f"{name}{inspect.Signature(bare)}" in own


def tables_of_results():
    return {field.name for field in dataclasses.fields(Results) if field.type is pd.DataFrame}


@pytest.mark.parametrize("result", [Results, ModelAudit])
def test_every_attribute_of_a_result_is_listed(result):
    names = {field.name for field in dataclasses.fields(result)} | set(vars(result))
    listed = {name.partition("(")[0] for name in by_name("api.md", "Attribute")}
    assert {name for name in names if name[0] != "_"} <= listed | tables_of_results()


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Studies that between them write every table."""
    root, brief = tmp_path_factory.mktemp("results"), FIXED | {"rounds": 1, "folds": 2}
    varied = {"sweep": True, "leave_site_out": True, "subgroups": "ward", "sites": 2}
    three = {"outcome": "y", "schemes": "alone,pooled,newton", "exclude": "site"}
    crossward.study(clinic(), **brief | three | varied, out=root / "varied")
    private = {"schemes": "fedavg", "epsilon": "8,inf", "audit_runs": 4}
    crossward.study(clinic((90, 90)), **COLUMNS | brief | private, out=root / "private")
    return list(root.iterdir())


def test_every_file_and_column_is_listed(folders):
    listed = by_name("results.md", "File")
    tables = {name: row[1].split(", ") for name, row in listed.items() if len(row) == 3}
    assert set(tables) == {f"{name}.csv" for name in tables_of_results()}
    written = {p.name: list(pd.read_csv(p)) for folder in folders for p in folder.glob("*.csv")}
    assert written == tables
    files = {path.name for folder in folders for path in folder.rglob("*") if path.is_file()}
    assert files <= set(spans("results.md"))


def test_every_metric_and_scope_is_listed(folders):
    tables = [pd.read_csv(path) for folder in folders for path in folder.glob("*.csv")]
    found = {
        value.removesuffix("_gain")
        for table in tables
        for column in {"metric", "scope", "statistic"} & set(table)
        for value in table[column]
    }
    for task in get_args(Schema.model_fields["task"].annotation):
        schema = Schema(outcome="y", classes=("0", "1"), task=task)
        found |= {metric.name for metric in metrics_for(schema, Plan(horizon=1))}
    assert found >= {"epsilon", "c_index", "unseen_site"}
    assert found <= set(spans("results.md"))


def test_the_columns_of_a_survival_prediction_are_listed():
    settings = COLUMNS | FIXED | {"time": "days", "horizon": 20, "schemes": "pooled", "folds": 2}
    model = crossward.study(follow_up(), **settings).models["pooled"]
    columns = {name.replace("20", "HORIZON") for name in crossward.predict(model, follow_up())}
    assert columns - {"site"} == set(quoted(rows("results.md", "Outcome")[-1][1]))


def codes_in(module):
    """Where a code is not given literally, any text in the module that looks like one."""
    nodes = list(ast.walk(ast.parse(module.read_text(encoding="utf-8"))))
    for call in nodes:
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "Finding":
            code = call.args[0] if call.args else call.keywords[0].value
            if isinstance(code, ast.Constant):
                yield code.value
                continue
            texts = [n.value for n in nodes if isinstance(n, ast.Constant)]
            found = [t for t in texts if re.fullmatch(r"[a-z]+(-[a-z]+)+", str(t))]
            assert found, f"the code of a finding in {module} cannot be told"
            yield from found


def test_every_finding_has_a_meaning_and_a_remedy():
    listed = by_name("findings.md", "Code")
    assert set(listed) == {code for path in ROOT.glob("src/**/*.py") for code in codes_in(path)}
    assert all(meaning and remedy for _, meaning, remedy in listed.values())
