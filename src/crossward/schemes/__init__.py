"""The ways of collaborating, one short file each."""

from crossward.schemes.alone import ALONE
from crossward.schemes.average import AVERAGE
from crossward.schemes.base import Scheme
from crossward.schemes.cyclic import CYCLIC
from crossward.schemes.ensemble import ENSEMBLE
from crossward.schemes.fedadam import FEDADAM
from crossward.schemes.fedavg import FEDAVG
from crossward.schemes.fedprox import FEDPROX
from crossward.schemes.newton import NEWTON
from crossward.schemes.personalised import PERSONALISED
from crossward.schemes.pooled import POOLED
from crossward.schemes.scaffold import SCAFFOLD
from crossward.schemes.transfer import TRANSFER

SCHEMES: dict[str, Scheme] = {
    "alone": ALONE,
    "pooled": POOLED,
    "average": AVERAGE,
    "ensemble": ENSEMBLE,
    "transfer": TRANSFER,
    "cyclic": CYCLIC,
    "fedavg": FEDAVG,
    "fedprox": FEDPROX,
    "scaffold": SCAFFOLD,
    "fedadam": FEDADAM,
    "personalised": PERSONALISED,
    "newton": NEWTON,
}
