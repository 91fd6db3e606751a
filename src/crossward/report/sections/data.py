"""Who is in the study: each site's counts, the flow of rows, and its patients' features."""

import math
from collections import defaultdict

import pandas as pd

from crossward.report.estimates import count_of, number_of, text_of
from crossward.report.sections.section import Block, Material, Section
from crossward.report.tables import Cell, Table, capped, count_cell, empty_cell
from crossward.report.wording import counted, listed, percent, significant
from crossward.results import Results

FLOW = {"read": "Read", "filtered": "Filtered out", "no_outcome": "No outcome", "used": "Used"}
MOST_SITES = 6

Statistics = dict[tuple[str, str], float]
"""One site's figures for one feature, by (level, statistic)."""


def data_section(material: Material) -> Section:
    results = material.results
    names = ["patients", "rows", *(["events"] if material.comparison.binary else [])]
    columns = {name: name.capitalize() for name in names}
    blocks: list[Block] = [capped(_counts("", results.sites, columns), "sites.csv")]
    if not results.flow.empty:
        blocks.append(capped(_counts("What became of the rows", results.flow, FLOW), "flow.csv"))
    blocks.append(
        f"Groups of under {results.plan.min_cell} patients are suppressed, and so is any count "
        f"that would give one away, however large. {_inputs(results)}"
    )
    if not results.profile.empty:
        blocks.append(capped(_profile(results), "profile.csv"))
    return Section("Data by site", blocks)


def _counts(title: str, table: pd.DataFrame, columns: dict[str, str]) -> Table:
    rows = [
        [Cell(str(site["site"])), *(count_cell(count_of(site[column])) for column in columns)]
        for site in table.to_dict("records")
    ]
    # No totals: they would give a suppressed count away.
    return Table(title, ["Site", *columns.values()], rows)


def _inputs(results: Results) -> str:
    schema = results.schema.as_given
    if schema.image_shape:
        height, width, channels = schema.image_shape
        return f"The inputs are {height} by {width} pixel images in {counted(channels, 'channel')}."
    names = [feature.name for feature in schema.features]
    shown = names if len(names) <= 60 else [*names[:50], f"{len(names) - 50:,} more"]
    return f"The models use {counted(len(names), 'feature')}: {listed(shown)}."


def _profile(results: Results) -> Table:
    profile = results.profile
    described = list(profile["site"].unique())
    sizes = results.sites.set_index("site")["patients"].fillna(0)
    largest = sorted(described, key=lambda site: -sizes.get(site, 0))[:MOST_SITES]
    sites = [site for site in described if site in largest]
    figures: dict[str, dict[str, Statistics]] = defaultdict(lambda: defaultdict(dict))
    own = profile.loc[
        profile["site"].isin(sites), ["site", "feature", "level", "statistic", "value"]
    ]
    for site, feature, level, statistic, value in own.itertuples(index=False):
        figures[feature][site][text_of(level), statistic] = number_of(value)
    dates = {feature.name for feature in results.schema.features if feature.kind == "date"}
    shown = results.schema.shown_names
    rows = [
        row
        for feature, by_site in figures.items()
        for row in _feature(feature, [by_site[site] for site in sites], feature in dates, shown)
    ]
    caption = "Means with standard deviations (SD), or shares of the site's patients."
    if len(sites) < len(described):
        caption += f" Only the {len(sites)} largest sites are shown; profile.csv holds them all."
    return Table("Patients at each site", ["Feature", *map(str, sites)], rows, caption)


def _feature(
    name: str, sites: list[Statistics], is_date: bool, shown: dict[str, str]
) -> list[list[Cell]]:
    rows = []
    for key in dict.fromkeys(key for own in sites for key in own):
        level, statistic = key
        if statistic == "mean":
            rows.append([Cell(name), *(_mean(own, is_date) for own in sites)])
        elif statistic == "share":
            term = f"{name} = {level}"
            rows.append([Cell(shown.get(term, term)), *(_share(own, key) for own in sites)])
        elif statistic == "missing" and any(own.get(key, 0) != 0 for own in sites):
            rows.append([Cell(f"{name} is missing"), *(_share(own, key) for own in sites)])
    return rows


def _mean(statistics: Statistics, is_date: bool) -> Cell:
    mean, sd = (statistics.get(("", name), math.nan) for name in ("mean", "sd"))
    if not math.isfinite(mean):
        return _hidden()
    text = f"{pd.Timestamp(round(mean), unit='D'):%Y-%m}" if is_date else significant(mean)
    spread = f"SD {significant(sd)}{' days' * is_date}" if math.isfinite(sd) else ""
    return Cell(text, spread, numeric=True)


def _share(statistics: Statistics, key: tuple[str, str]) -> Cell:
    share = statistics.get(key, math.nan)
    return _hidden() if math.isnan(share) else Cell(percent(share), numeric=True)


def _hidden() -> Cell:
    return empty_cell("suppressed, or not described in this way at this site")
