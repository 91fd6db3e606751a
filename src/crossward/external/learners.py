"""The user's training function or estimator, as one call from training rows to predictions."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from crossward.arrays import Floats, Ints
from crossward.data.cohort import Cohort
from crossward.errors import Refusal
from crossward.external.outputs import are_probabilities, log_probabilities
from crossward.external.reading import features_of
from crossward.randomness import key

Train: TypeAlias = Callable[[pd.DataFrame, Any], Any] | BaseEstimator

_MOST_LEVELS = 100


class Learner:
    def __init__(self, train: Train, cohort: Cohort, logits: bool) -> None:
        self._cohort, self._logits = cohort, logits
        self._train = _checked(train, cohort)

    def predictions(self, rows: Ints, run: int) -> Floats:
        """Trains on `rows`, and predicts for every row. A probability of 0 gives -inf."""
        cohort = self._cohort
        features = _with_levels_of(features_of(cohort), rows)
        outcome = (cohort.outcome if cohort.quantity is None else cohort.quantity)[rows]
        try:
            model = self._fit(features.iloc[rows].reset_index(drop=True), outcome.copy(), run)
            if not cohort.classes:
                return _checked_rows(_predict(model)(features), len(features), (1,))
            return self._classified(model, features, np.unique(cohort.outcome[rows]))
        except Refusal:
            raise
        except Exception as error:
            raise Refusal(
                f"--train failed in run {run + 1}, with {type(error).__name__}: {error}\n"
                "It gets a data frame of numbers and categories, which may have missing values, "
                "and an array of outcomes, for about half of the patients."
            ) from error

    def _fit(self, features: pd.DataFrame, outcome: Floats | Ints, run: int) -> Any:
        if not hasattr(self._train, "fit"):
            return self._train(features, outcome)
        estimator = clone(self._train)
        parameters = estimator.get_params()
        # A seed that the user fixed is part of the recipe.
        unseeded = [n for n, v in parameters.items() if n.endswith("random_state") and v is None]
        seed = self._cohort.plan.seed
        estimator.set_params(**{name: key(seed, name, run) % 2**31 for name in unseeded})
        if not any(isinstance(part, Pipeline) for part in (estimator, *parameters.values())):
            estimator = make_pipeline(_preprocessing(features), estimator)
        estimator.fit(features, outcome)
        return estimator

    def _classified(self, model: Any, features: pd.DataFrame, present: Ints) -> Floats:
        """A class that the run never saw has probability 0."""
        classes = len(self._cohort.classes)
        known = np.asarray(getattr(model, "classes_", present))
        if known.dtype.kind not in "biuf" or not np.isin(known, present).all():
            raise Refusal("--train: the model's classes_ must be the outcomes that it was given.")
        widths = (classes, len(known), *[1] * (2 in (classes, len(known))))

        def call(method: Callable[[pd.DataFrame], Any]) -> Floats:
            return _checked_rows(method(features.copy()), len(features), widths)

        if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
            logs = _least_saturated(model, features, call)
        elif hasattr(model, "classes_"):
            labels = np.asarray(model.predict(features))
            logs = np.where(labels[:, None] == known, 0.0, -np.inf)
        else:
            values = call(_predict(model))
            if not self._logits and not are_probabilities(values):
                raise Refusal(
                    "--train: the predictions are not probabilities. If they are logits, add "
                    "--returns-logits."
                )
            logs = log_probabilities(values, self._logits)
        placed = np.full((len(features), classes), -np.inf)
        placed[:, known.astype(int) if logs.shape[1] == len(known) else slice(None)] = logs
        return placed


def _least_saturated(model: Any, features: pd.DataFrame, call: Callable[[Any], Floats]) -> Floats:
    if not hasattr(model, "predict_proba"):
        return log_probabilities(call(model.decision_function), logits=True)
    values = call(model.predict_proba)
    if not are_probabilities(values):
        raise Refusal("--train: predict_proba must give probabilities that add up to 1.")
    logs = log_probabilities(values, logits=False)
    for method in ("decision_function", "predict_log_proba"):
        if hasattr(model, method):
            with np.errstate(divide="ignore", invalid="ignore"):
                raw = np.asarray(getattr(model, method)(features.copy()), dtype=float)
                finer = log_probabilities(raw.reshape(len(logs), -1), logits=True)
            # A decision function need not be the logit: an SVM's is not.
            if finer.shape == logs.shape and np.allclose(np.exp(finer), np.exp(logs), atol=1e-5):
                return finer
    return logs


def _predict(model: Any) -> Callable[[pd.DataFrame], Any]:
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise Refusal(
            f"--train returned {type(model).__name__}. Return the fitted model, or a function "
            "from features to predictions."
        )
    return predict


def _checked_rows(output: Any, rows: int, widths: tuple[int, ...]) -> Floats:
    values = np.asarray(output, dtype=float)
    values = values[:, None] if values.ndim == 1 else values
    if values.shape not in [(rows, width) for width in widths]:
        raise Refusal(
            f"--train: the predictions have shape {values.shape}, and {(rows, widths[0])} is "
            "needed: a row for each row of features, and a column for each class, if any."
        )
    if not np.isfinite(values).all():
        raise Refusal(
            "--train: some predictions are not finite, so training may have diverged. Check the "
            "learning rate, and that missing values are filled in."
        )
    return values


def _checked(train: Any, cohort: Cohort) -> Any:
    if isinstance(train, type) and hasattr(train, "fit"):
        try:
            train = train()
        except TypeError as error:
            raise Refusal(f"--train: {error}. Name an instance that has its settings.") from None
    if not hasattr(train, "get_params") and (hasattr(train, "fit") or not callable(train)):
        raise Refusal(
            "--train must be a function of (features, outcome), or a scikit-learn estimator."
        )
    mismatched = is_regressor if cohort.classes else is_classifier
    if isinstance(train, BaseEstimator) and mismatched(train):
        raise Refusal(
            f"--train: {type(train).__name__} does not do {cohort.task}, which the outcome "
            f"'{cohort.outcome_name}' calls for. Choose another estimator, or set --task."
        )
    return train


def _with_levels_of(features: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    """A category that only non-members have is missing, so that they shape nothing in the run."""
    return features.assign(
        **{
            str(name): cells.cat.set_categories(
                cells.iloc[rows].cat.remove_unused_categories().cat.categories
            )
            for name, cells in features.select_dtypes("category").items()
        }
    )


def _preprocessing(features: pd.DataFrame) -> ColumnTransformer:
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    encoder = OneHotEncoder(
        handle_unknown="ignore", sparse_output=False, max_categories=_MOST_LEVELS
    )
    categories = list(features.select_dtypes("category").columns)
    return ColumnTransformer(
        [("categories", encoder, categories)], remainder=make_pipeline(imputer, StandardScaler())
    )
