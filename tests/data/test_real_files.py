import pandas as pd

from crossward.data.load import load_cohort
from crossward.plan import Plan


def test_heart_as_published(real_data):
    heart = pd.read_csv(real_data / "heart.csv")
    files = sorted((real_data / "heart-raw").iterdir())
    cohort = load_cohort(Plan.of(data=files, columns=list(heart.columns[:14]), outcome="num"))
    pd.testing.assert_frame_equal(
        cohort.features, heart.iloc[:, :13].astype(float).sort_index(axis=1)
    )
    assert cohort.outcome.tolist() == heart["num"].tolist()


def test_eicu(real_data):
    plan = Plan.of(
        data=real_data / "eicu_demo.csv",
        outcome="hospitaldischargestatus",
        positive="expired",
        site="region",
        patient="uniquepid",
        missing="eyes:fio2=-1",
    )
    features = load_cohort(plan).features
    assert (len(features), features["age"].max()) == (2283, 89)
    assert features[["eyes", "ph", "fio2"]].min().min() >= 0


def test_diabetes(real_data, refusal):
    plan = Plan.of(
        data=real_data / "diabetes130.csv.gz", outcome="readmitted", patient="patient_nbr", sites=4
    )
    assert "--categorical 'diag_1'" in refusal(load_cohort, plan)
    cohort = load_cohort(plan.changed(categorical="diag_1:diag_3"))
    assert (len(cohort.patient), cohort.patient.max() + 1) == (101_766, 71_518)
    assert cohort.features["A1Cresult"].cat.categories.tolist() == [">7", ">8", "none", "norm"]
    assert len(cohort.features["diag_1"].cat.categories) == 716
