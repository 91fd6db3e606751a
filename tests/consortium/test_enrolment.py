"""The commands before a study, with each hospital's own file."""

import json
import shutil

import pandas as pd
import pytest
from consortium.in_process import linked
from helpers import clinic, figure

import crossward
from crossward.consortium import coordinator, hospital
from crossward.consortium.flare.enrolment import create_authority
from crossward.consortium.site_folder import SiteFolder

PLAN = """
outcome = "y"
classes = ["no", "yes"]
rounds = 2
folds = 2
audit_runs = 4
learning_rate = 0.05
weight_decay = 0.01
{extra}
[dictionary]
age = {{ type = "number", unit = "years", range = [0, 120] }}
smoker = {{ type = "number" }}
ward = {{ type = "category", levels = ["east", "north", "south"] }}
"""
MAPPING = """
[columns.age]
name = "Months"
multiply = 0.08333333333333333
[columns.ward]
codes = { E = "east", N = "north", S = "south" }
"""


@pytest.fixture
def enrolled(tmp_path):
    fingerprint = create_authority(tmp_path / "coordinator", "localhost", 8002)

    def enrol(sites=3, extra=""):
        for site, rows in list(clinic().groupby("site"))[:sites]:
            rows.drop(columns="site").to_csv(tmp_path / f"{site}.csv", index=False)
        (tmp_path / "plan.toml").write_text(PLAN.format(extra=extra))
        requests = [hospital.request(tmp_path / f"h{n:02}", f"h{n:02}") for n in range(sites)]
        return coordinator.enrol(tmp_path / "coordinator", tmp_path / "plan.toml", requests)[0]

    def check(site):
        invitation = tmp_path / "coordinator" / f"{site}.invitation.json"
        return hospital.check(tmp_path / site, invitation, tmp_path / f"{site}.csv", fingerprint)

    return enrol, check


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_file_in_local_names_codes_and_units_joins_the_study(enrolled, tmp_path):
    enrol, check = enrolled
    agreement = enrol()
    assert agreement.plan.schemes == ("alone", "fedavg", "personalised", "newton")
    clean = pd.read_csv(tmp_path / "h01.csv")
    local = clean.assign(Months=clean["age"] * 12, ward=clean["ward"].str[0].str.upper())
    local.drop(columns="age").rename(columns={"y": "Y"}).to_csv(tmp_path / "h01.csv", index=False)
    pd.read_csv(tmp_path / "h02.csv").assign(y="No").to_csv(tmp_path / "h02.csv", index=False)
    settings = tmp_path / "h01/site.toml"
    with pytest.raises(crossward.Refusal, match="age"):
        check("h01")
    settings.write_text('[columns.age]\nname = "Months"')
    with pytest.raises(
        crossward.Refusal, match=r"(?s)'age'.*multiply, to reach years.*'ward'.*codes"
    ):
        check("h01")
    settings.write_text("list_most_exposed = true" + MAPPING)
    for site in ("h00", "h01", "h02"):
        check(site)
    page = (tmp_path / "h01/approval.html").read_text()
    assert agreement.code in page and "Only the sum over all sites" in page

    with linked(tmp_path) as link:
        results = link.conduct()
    age = figure(results.profile, site="h01", feature="age", statistic="mean")
    assert age.value == pytest.approx(clean["age"].mean())
    assert results.sites["patients"].tolist() == [90, 60, 45]
    lines = pd.read_csv(SiteFolder(tmp_path / "h01").study / "most-exposed-fedavg.csv")["line"]
    assert len(lines) == 6 and lines.between(2, 61).all()
    assert not list((tmp_path / "h00").rglob("most-exposed*"))
    secret = SiteFolder(tmp_path / "h01").identity().private_key.encode()
    assert not any(
        secret in p.read_bytes() for p in (tmp_path / "coordinator").rglob("*") if p.is_file()
    )


@pytest.mark.parametrize(
    ("sites", "extra", "reason"),
    [(2, "", "two sites"), (3, 'schemes = "cyclic"', "cannot be masked")],
)
def test_an_unmasked_plan_needs_the_sites_consent(enrolled, tmp_path, sites, extra, reason):
    enrol, check = enrolled
    enrol(sites, extra)
    with pytest.raises(crossward.Refusal, match=f"{reason}.*secure_sums_only = false"):
        check("h00")
    edit(tmp_path / "h00/site.toml", "secure_sums_only = true", "secure_sums_only = false")
    check("h00")
    assert reason in (tmp_path / "h00/approval.html").read_text()


def test_a_sites_floors_apply_to_all_the_models_that_leave(enrolled, tmp_path):
    enrol, check = enrolled
    enrol(extra='epsilon = 2\nschemes = "alone,fedavg"\nmin_cell = 3')
    edit(tmp_path / "h00/site.toml", "# largest_epsilon = 50", "largest_epsilon = 5")
    # One of two folds, the final model and two of four audit runs hold a patient, in each scheme.
    with pytest.raises(crossward.Refusal, match=r"(?s)smallest is 5.*costs epsilon 16 in all"):
        check("h00")


def test_a_substituted_key_and_a_wrong_code_are_refused(enrolled, tmp_path):
    enrol, check = enrolled
    agreement = enrol()
    assert enrol().code == agreement.code
    check("h00")
    with pytest.raises(crossward.Refusal, match="--approve is not the code"):
        hospital.join(tmp_path / "h00", "0000", 1)
    invitation = tmp_path / "coordinator/h00.invitation.json"
    # The checksum only finds accidents: a forger would drop it.
    edit(invitation, '"checksum"', '"dropped"')
    edit(invitation, agreement.roster[1].key, "ab" * 32)
    assert check("h00")[0].code != agreement.code
    edit(invitation, json.dumps(agreement.roster[0].key), json.dumps("cd" * 32))
    with pytest.raises(crossward.Refusal, match="this site's key"):
        check("h00")


def test_an_outcome_in_another_coding_is_refused(enrolled, tmp_path):
    enrol, check = enrolled
    enrol(extra='positive = "yes"')
    rows = pd.read_csv(tmp_path / "h00.csv")
    rows.assign(y=rows["y"] + 1).to_csv(tmp_path / "h00.csv", index=False)
    with pytest.raises(crossward.Refusal, match="'2', which is not among the classes"):
        check("h00")


def test_a_study_whose_folder_is_gone_does_not_begin_again(enrolled, tmp_path):
    enrol, check = enrolled
    enrol(extra='schemes = "fedavg"')
    for site in ("h00", "h01", "h02"):
        check(site)
    with linked(tmp_path) as link:
        link.conduct()
    shutil.rmtree(SiteFolder(tmp_path / "h00").study)
    with pytest.raises(crossward.Refusal, match="enrol --new"):
        check("h00")
