"""What is predicted: the loss, the predictions and the audit's signal."""

from crossward.schema import Schema
from crossward.tasks.base import Task
from crossward.tasks.classification import Classification
from crossward.tasks.regression import Regression
from crossward.tasks.survival import Survival


def task_for(schema: Schema) -> Task:
    if schema.task == "classification":
        return Classification(len(schema.classes))
    return Regression() if schema.task == "regression" else Survival()
