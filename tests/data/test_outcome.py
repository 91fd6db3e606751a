import pandas as pd
import pytest

from crossward.data.load import load_cohort
from crossward.plan import Plan


def outcome(values, **settings):
    frame = pd.DataFrame({"y": values.split(), "x": 1})
    frame["site"] = frame.index % 2
    cohort = load_cohort(Plan.of(outcome="y", site="site", **settings), frame)
    return cohort.classes, cohort.outcome.tolist()


@pytest.mark.parametrize(
    ("values", "settings", "classes", "codes"),
    [
        ("1.0 0 1", {}, ("0", "1"), [1, 0, 1]),
        ("Yes no YES Yes", {}, ("no", "Yes"), [1, 0, 1, 1]),
        ("y y TRUE n", {}, ("n", "y"), [1, 1, 1, 0]),
        ("0 1", {"positive": 0}, ("1", "0"), [1, 0]),
        ("False True", {"positive": 1}, ("False", "True"), [0, 1]),
        ("dead live", {"positive": "DEAD"}, ("live", "dead"), [1, 0]),
        ("dead live", {"negative": "live"}, ("live", "dead"), [1, 0]),
        ("Y N U", {"missing": "y=U"}, ("N", "Y"), [1, 0]),
        ("Y N U", {"negative": "U"}, ("not Y", "Y"), [1, 0, 0]),
        ("Y N U", {"categorical": "y"}, ("N", "U", "Y"), [2, 0, 1]),
        ("10 2 1 0", {}, ("0", "1", "2", "10"), [3, 2, 1, 0]),
        ("0 1 2", {"positive": 1}, ("not 1", "1"), [0, 1, 0]),
        ("b A c", {}, ("A", "b", "c"), [1, 0, 2]),
        ("a b c", {"positive": "a"}, ("not a", "a"), [1, 0, 0]),
    ],
)
def test_classes(values, settings, classes, codes):
    assert outcome(values, **settings) == (classes, codes)


@pytest.mark.parametrize(
    ("values", "settings", "words"),
    [
        ("1 1.0", {}, "one class"),
        ("yes y", {}, "--positive"),
        ("? NA", {}, "missing in every row"),
        ("1 2", {}, "--positive"),
        ("dead live", {}, "--positive"),
        ("dead live", {"positive": "daed"}, "Did you mean 'dead'?"),
        ("dead live", {"positive": "dead", "negative": "dead"}, "both name"),
        ("Y N U", {}, "--missing 'y=U'"),
        ("Y N U", {"positive": "Y"}, "--missing 'y=U'"),
        ("0 1 9", {}, "--missing 'y=9'"),
        ("a b c", {"positive": "a", "negative": "b"}, "holds 'c' beside"),
        ("0.1 0.2 0.3 1.4 2.5 7", {"positive": 7}, "a measurement"),
        (" ".join(f"c{n}" for n in range(101)), {}, "limit is 100"),
    ],
)
def test_refusals(refusal, values, settings, words):
    assert words in refusal(outcome, values, **settings)


def test_many_numbered_classes():
    assert outcome(" ".join(map(str, range(1, 31))))[1] == list(range(30))
