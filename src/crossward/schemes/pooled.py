"""All rows in one place: the benchmark that the hospitals cannot have."""

from crossward.schemes.average import step
from crossward.schemes.base import Scheme

# The pool is one site, and the average of one model is that model.
POOLED = Scheme(step, rows="pooled", sequential=True)
