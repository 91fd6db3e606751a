"""Results made by hand, whose right answers are known."""

import dataclasses
import math

import pandas as pd

from crossward.plan import Plan
from crossward.report.answer import answer
from crossward.results import Results
from crossward.schema import Feature, Schema

UTILITY = "scheme scope group metric value low high patients events note"
PRIVACY = "scheme observer attack scope group metric value low high patients note"
ALONE_AUC = 0.75


def said(results):
    return " ".join(answer(results))


def with_rows(results, table, rows):
    """Adds rows to a table, or fills an empty one."""
    joined = pd.concat([getattr(results, table), pd.DataFrame(rows)], ignore_index=True)
    return dataclasses.replace(results, **{table: joined})


def utility(scheme, metric, value, half_width=0.02, scope="mean", group=""):
    key = {"scheme": scheme, "scope": scope, "group": group, "metric": metric}
    return {**key, **figure(value, half_width), "patients": 300, "events": 120}


def as_task(results, task, **settings):
    """The same gains, in the task's primary metric."""
    old, new = {"regression": ("log_loss", "rmse"), "survival": ("auc", "c_index")}[task]
    table = results.utility[results.utility["metric"].str.startswith(old)]
    table = table.assign(metric=table["metric"].str.replace(old, new))
    schema = results.schema.model_copy(update={"task": task})
    if task == "regression":
        schema, table = schema.model_copy(update={"classes": ()}), table.assign(events=None)
    plan = results.plan.changed(**settings)
    return dataclasses.replace(results, plan=plan, schema=schema, utility=table)


def risk(scheme, observer, attack, metric, value, half_width=math.nan, scope="overall", group=""):
    key = {"scheme": scheme, "observer": observer, "attack": attack, "scope": scope}
    return {**key, "group": group, "metric": metric, **figure(value, half_width)}


def figure(value, half_width):
    """Value, low, high and note. A string is the reason that there is no figure."""
    if isinstance(value, str):
        return {"value": math.nan, "low": math.nan, "high": math.nan, "note": value}
    return {"value": value, "low": value - half_width, "high": value + half_width, "note": ""}


def make_results(
    gains=None,
    *,
    sites=None,
    site_gains=None,
    half_width=0.02,
    alone=True,
    attacks=None,
    classes=("no", "yes"),
    outcome="disease",
    findings=(),
    **settings,
):
    """`gains` maps schemes to mean gains, which hold at every site not in `site_gains`.

    `sites` maps names to (patients, events), and `attacks` maps (observer, attack) to an AUC.
    """
    gains = {"fedavg": 0.06, "cyclic": 0.01, "pooled": 0.08} if gains is None else gains
    gains = {"alone": 0.0, **gains} if alone else gains
    sites = sites or {"North": (300, 120), "South": (200, 80)}
    if attacks is None:
        attacks = {("outsider", "loss"): 0.505, ("outsider", "shokri"): 0.5}
    counts = pd.DataFrame(
        [(name, patients, patients, events) for name, (patients, events) in sites.items()],
        columns=["site", "patients", "rows", "events"],
    )
    plan = Plan.of(outcome=outcome, audit_runs=32 if attacks else 0, **settings)
    return Results(
        plan=plan.with_defaults(images=False),
        schema=Schema(
            outcome=outcome, classes=classes, features=[Feature(name="age", kind="number")]
        ),
        sites=counts.astype(dict.fromkeys(["patients", "rows", "events"], "Int64")),
        settings=pd.DataFrame(
            [(scheme, "", 0.01, 0.001, 12, "adam") for scheme in gains],
            columns=["scheme", "site", "learning_rate", "weight_decay", "rounds", "optimiser"],
        ),
        history=_history(gains),
        utility=_utility(gains, sites, site_gains or {}, half_width, alone),
        privacy=_privacy(gains, sites, classes, attacks),
        findings=findings,
        models={},
    )


def _utility(gains, sites, site_gains, half_width, alone):
    groups = [("mean", "", 5000, 2000), ("overall", "", 5000, 2000)]
    groups += [("site", name, *counts) for name, counts in sites.items()]
    rows = []
    for scheme, mean_gain in gains.items():
        for scope, group, patients, events in groups:
            gain = site_gains.get(group, mean_gain)
            key = {"scheme": scheme, "scope": scope, "group": group}
            key |= {"patients": patients, "events": events}
            for metric, base, sign in [("auc", ALONE_AUC, 1), ("log_loss", 0.5, -1)]:
                score = gain if isinstance(gain, str) else base + sign * gain * (scheme != "alone")
                rows.append({**key, "metric": metric, **figure(score, 0.03)})
                if alone and scheme != "alone" and scope != "overall":
                    rows.append({**key, "metric": f"{metric}_gain", **figure(gain, half_width)})
    return pd.DataFrame(rows, columns=UTILITY.split()).astype(
        {"patients": "Int64", "events": "Int64"}
    )


def _privacy(schemes, sites, classes, attacks):
    groups = [("overall", ""), *(("site", s) for s in sites), *(("class", c) for c in classes)]
    rows = []
    for scheme in schemes:
        for (observer, attack), auc in attacks.items():
            metrics = {
                "auc": figure(auc, 0.02),
                "tpr_at_1pct_fpr": figure(0.07 if auc > 0.6 else 0.01, 0.005),
                "tpr_at_0.1pct_fpr": figure("too few non-members", 0),
                **({"precision": figure(auc, 0.03)} if attack == "shokri" else {}),
            }
            key = {"scheme": scheme, "observer": observer, "attack": attack, "patients": 500}
            rows += [
                {**key, "scope": scope, "group": group, "metric": metric, **values}
                for scope, group in groups
                for metric, values in metrics.items()
            ]
    return pd.DataFrame(rows, columns=PRIVACY.split())


def _history(schemes):
    rows = [
        (scheme, step, metric, level + slope / (step + position))
        for position, scheme in enumerate(schemes)
        for step in range(1, 21)
        for metric, level, slope in [
            ("train_loss", 0.4, 0.3),
            ("val_loss", 0.45, 0.25),
            ("val_accuracy", 0.8, -0.2),
        ]
    ]
    return pd.DataFrame(rows, columns=["scheme", "round", "metric", "value"])
