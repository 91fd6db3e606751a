import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossward.data.simulate import simulate_sites
from crossward.plan import Plan

OUTCOME = (np.arange(1200) % 4 == 0).astype(np.int64)
PATIENT = np.arange(1200)


def sizes_and_prevalence(split, rows=slice(None), test=None):
    site = simulate_sites(Plan.of(sites=4, split=split), OUTCOME, PATIENT, test).codes[rows]
    return np.bincount(site), np.bincount(site, OUTCOME[rows]) / np.bincount(site)


def test_equal():
    sizes, prevalence = sizes_and_prevalence("equal")
    assert (sizes.tolist(), prevalence.tolist()) == ([300] * 4, [0.25] * 4)


def test_unequal():
    sizes, prevalence = sizes_and_prevalence("unequal")
    assert sizes[0] / sizes[-1] == pytest.approx(5, abs=0.1)
    assert prevalence == pytest.approx(0.25, abs=0.01)


def test_skew_reaches_the_test_rows():
    test = PATIENT >= 600
    _, trained = sizes_and_prevalence("skewed", ~test, test)
    _, tested = sizes_and_prevalence("skewed", test, test)
    assert np.ptp(trained) > 0.2
    assert trained.min() > 0
    assert tested == pytest.approx(trained, abs=0.02)


def test_seed_and_names():
    one, again, other = (
        simulate_sites(Plan.of(sites=11, seed=seed), OUTCOME, PATIENT) for seed in (1, 1, 2)
    )
    assert one.names[-2:] == ("site 10", "site 11")
    assert one.codes.tolist() == again.codes.tolist() != other.codes.tolist()


def test_too_few_patients(refusal):
    assert "fewer sites" in refusal(simulate_sites, Plan.of(sites=4), OUTCOME[:3], PATIENT[:3])


@given(st.sampled_from(["equal", "unequal", "skewed"]), st.integers(2, 12), st.integers(0, 99))
def test_a_patient_has_one_site_and_no_site_is_empty(split, sites, seed):
    plan = Plan.of(sites=sites, split=split, seed=seed)
    site = simulate_sites(plan, OUTCOME, PATIENT // 3).codes
    assert not np.ptp(site.reshape(-1, 3), axis=1).any()
    assert set(site) == set(range(sites))
