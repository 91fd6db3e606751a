"""Every setting of a study: one validated model, from flags, keywords or TOML."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import tomli_w
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from crossward.errors import Refusal

FORMAT_VERSION = 1
MOST_ROUNDS = {"table": 30, "images": 15}

SchemeName = Literal[
    "alone",
    "pooled",
    "average",
    "ensemble",
    "transfer",
    "cyclic",
    "fedavg",
    "fedprox",
    "scaffold",
    "fedadam",
    "personalised",
    "newton",
]


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int | float) else value


def _scheme_list(value: Any) -> Any:
    names = [str(name).lower() for name in _split_commas(value)]
    return get_args(SchemeName) if names == ["all"] else list(dict.fromkeys(names))


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _address(value: str) -> str:
    """Dask's other transports include one that probes an outside address to find its own."""
    parts = re.fullmatch(r"(tcp://|tls://)?((?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5})", value)
    if not parts:
        raise ValueError("Give HOST:PORT, tcp://HOST:PORT or tls://HOST:PORT")
    return (parts[1] or "tcp://") + parts[2]


Address = Annotated[str, AfterValidator(_address)]
Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_split_commas)]
Rules = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]
Files = Annotated[tuple[Path, ...], BeforeValidator(_one_or_many)]
Schemes = Annotated[tuple[SchemeName, ...], BeforeValidator(_scheme_list)]
Epsilon = Annotated[float, Field(ge=0.05, le=50)] | Literal["inf"]
Epsilons = Annotated[tuple[Epsilon, ...], BeforeValidator(_split_commas)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=8192)], ...], BeforeValidator(_split_commas)]


def _setting(default: Any, group: str, description: str, **limits: Any) -> Any:
    return Field(default, title=group, description=description, **limits)


class Entry(BaseModel):
    """One column in the data dictionary: what all sites agree on, known without seeing a row."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    type: Literal["number", "date", "category"]
    unit: str = ""
    range: tuple[float, float] | None = None
    levels: tuple[Text, ...] = ()
    missing: tuple[Text, ...] = ()


class Plan(BaseModel):
    """`None` leaves a setting to the study: see `with_defaults`, and tuning."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    data: Files = _setting((), "Data", "A table, one table a site, or an .npz of images.")
    outcome: Text | None = _setting(None, "Outcome", "The column to predict.")
    positive: Text | None = _setting(None, "Outcome", "The outcome's value that is the event.")
    negative: Names = _setting((), "Outcome", "The outcome's values that are not the event.")
    classes: Names = _setting(
        (), "Outcome", "Every class, whether or not the data has it; the event last."
    )
    task: Literal["classification", "regression", "survival"] | None = _setting(
        None, "Outcome", "classification, regression or survival; told from the data if left out."
    )
    time: Text | None = _setting(None, "Outcome", "Survival: the column of follow-up times.")
    horizon: float | None = _setting(
        None, "Outcome", "Survival: the time at which absolute risk is wanted.", gt=0
    )
    threshold: float | None = _setting(
        None, "Outcome", "The risk at which one would act; 0.5 if left out.", gt=0, lt=1
    )

    site: Text | None = _setting(None, "Data", "The column that names each row's site.")
    sites: int | None = _setting(None, "Data", "Simulate this many sites.", ge=2, le=1000)
    split: Literal["equal", "unequal", "skewed"] = _setting(
        "equal", "Data", "Simulated sites are equal, unequal (in size) or skewed (in labels)."
    )
    patient: Text | None = _setting(None, "Data", "The column that identifies a patient.")
    features: Names = _setting((), "Data", "Use only these columns: names, FIRST:LAST or @file.")
    exclude: Names = _setting((), "Data", "Leave these columns out.")
    categorical: Names = _setting((), "Data", "Columns whose numbers are category codes.")
    missing: Rules = _setting((), "Data", "COLS=VALUE: a value that means missing. Repeatable.")
    where: Rules = _setting((), "Data", "Keep rows where COL=A,B or COL>=1 holds. Repeatable.")
    columns: Names = _setting((), "Data", "The column names of a file with no header.")
    subgroups: Names = _setting((), "Data", "Also give figures for each value of these columns.")
    confirm: Names = _setting(
        (), "Data", "Flagged columns that are truly known at the time of prediction."
    )
    image: Text | None = _setting(None, "Data", "A manifest's column of image files.")
    image_size: int | None = _setting(
        None, "Data", "Resize image files to this many pixels a side.", ge=4, le=1024
    )
    dictionary: dict[str, Entry] = _setting({}, "Data", "The data dictionary, by column.")
    drafted_from_data: bool = _setting(
        False, "Data", "The dictionary's ranges and levels were read from the patients' rows."
    )

    schemes: Schemes | None = _setting(
        None, "Training", f"Any of {', '.join(get_args(SchemeName))}; or all.", min_length=1
    )
    model: Literal["linear", "mlp", "cnn", "resnet18", "custom"] | None = _setting(
        None, "Training", "linear (the default for tables), mlp, cnn (for images) or resnet18."
    )
    hidden: Widths = _setting((64,), "Training", "The mlp's hidden layer widths.", min_length=1)
    frozen: bool = _setting(
        False, "Training", "Keep resnet18 as pretrained, and train a linear model on its features."
    )
    pretrained: Path | None = _setting(
        None,
        "Training",
        "resnet18's weights, as timm's safetensors file; else they are downloaded.",
    )
    dropout: float = _setting(0.0, "Training", "Dropout rate of the mlp or cnn.", ge=0, lt=1)
    standardise: bool = _setting(True, "Training", "Scale features or channels to unit variance.")
    rounds: int | None = _setting(
        None, "Training", "Train this many rounds, with no early stopping.", ge=1, le=10_000
    )
    local_epochs: int = _setting(
        1, "Training", "Passes over a site's rows in a round.", ge=1, le=1000
    )
    batch_size: int = _setting(32, "Training", "Rows in an optimiser step.", ge=1, le=10**9)
    optimiser: Literal["adam", "sgd"] | None = _setting(
        None, "Training", "adam or sgd. It is adam when a learning rate is given."
    )
    learning_rate: float | None = _setting(
        None, "Training", "The learning rate; tuned if left out.", gt=0
    )
    weight_decay: float | None = _setting(
        None, "Training", "L2 penalty on weights; tuned if left out.", ge=0
    )
    weighting: Literal["size", "equal"] = _setting(
        "size", "Training", "Combine the sites' models by size, or as equal."
    )
    site_dropout: float = _setting(
        0.0,
        "Training",
        "The chance that a site misses a round of fedavg or its variants, but for scaffold.",
        ge=0,
        lt=1,
    )
    mu: float = _setting(0.1, "Training", "fedprox's pull towards the global model.", ge=0)
    server_rate: float | None = _setting(
        None, "Training", "fedadam's learning rate (linear: 0.05, else 0.01).", gt=0
    )
    cyclic_round: Literal["cycle", "epoch"] = _setting(
        "cycle", "Training", "A round of cyclic is a whole cycle, or one epoch at one site."
    )
    folds: int | None = _setting(
        None, "Training", "Cross-validation folds (tables: 5); 1 is a hold-out.", ge=1, le=20
    )
    leave_site_out: bool = _setting(
        False, "Training", "Also train without each site, and evaluate there."
    )
    sweep: bool = _setting(
        False, "Training", "Also try fedavg at nine local epochs and batch sizes."
    )
    seed: int = _setting(0, "Training", "Fixes every random choice.", ge=0, lt=2**63)

    audit_runs: int | None = _setting(
        None, "Privacy", "Reference runs (tables: 32, images: 4); 0 for no audit.", ge=0, le=256
    )
    audit_released: bool = _setting(
        False, "Privacy", "Train the released model on 4 in 5 patients, and audit that very model."
    )
    prior: float = _setting(
        0.1, "Privacy", "The share of an attacker's suspects who are members.", gt=0, lt=1
    )
    epsilon: Epsilons = _setting(
        (), "Privacy", "Train with differential privacy. More values (inf: none) give a curve."
    )
    delta: float = _setting(1e-5, "Privacy", "Differential privacy's delta.", ge=1e-12, le=0.01)
    clip: float | None = _setting(
        None, "Privacy", "Under --epsilon, the bound on a patient's gradient.", gt=0
    )
    sites_per_patient: int = _setting(
        1, "Privacy", "Under --epsilon, the most sites at which one patient is seen.", ge=1, le=100
    )
    min_cell: int = _setting(5, "Privacy", "The fewest patients behind any figure shown.", ge=1)

    jobs: int | None = _setting(None, "Machine", "Cores to use; all if left out.", ge=1)
    device: Literal["auto", "cpu", "cuda"] = _setting("auto", "Machine", "auto, cpu or cuda.")
    # Not dumped while empty, since a consortium's agreement is known by the hash of its dump.
    scheduler: Address | None = _setting(
        None,
        "Machine",
        "Train on the Dask cluster at this address. Its workers get all the data.",
        exclude_if=lambda address: address is None,
    )

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """A plan, or a refusal that lists every bad setting."""
        try:
            return cls(**{name: value for name, value in settings.items() if value is not None})
        except ValidationError as error:
            raise Refusal(*(_explain(problem) for problem in error.errors())) from None

    @classmethod
    def read(cls, path: Path, **overrides: Any) -> Self:
        """A plan from TOML. Its data paths are relative to the file."""
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise Refusal(f"{path} cannot be read as a plan: {error}.") from None
        version = settings.pop("format", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise Refusal(f"{path} is a plan of format {version}: upgrade Crossward to read it.")
        if "scheduler" in settings:
            raise Refusal(
                f"{path} names a scheduler, to which all rows would be sent. Take that line out, "
                "and pass --scheduler if the cluster is your own."
            )
        plan = cls.of(**settings)
        beside = {
            "data": [path.parent / file for file in plan.data],
            "pretrained": plan.pretrained and path.parent / plan.pretrained,
        }
        return plan.changed(**beside | overrides)

    @property
    def audit_block(self) -> int:
        """The audit's runs come in blocks, in which each patient is left out once."""
        return 5 if self.audit_released else 2

    @property
    def budget(self) -> float | None:
        """The epsilon of the models that the study releases: the first given."""
        return float(self.epsilon[0]) if self.epsilon else None

    def changed(self, **settings: Any) -> Self:
        return self.of(**{**self.model_dump(), **settings})

    def with_defaults(self, images: bool) -> Self:
        """Fills in the settings whose default depends on the kind of data."""
        images = images and not self.frozen
        defaults = _IMAGE_DEFAULTS if images else _TABLE_DEFAULTS
        required: dict[str, Any] = {"pretrained": self.pretrained and self.pretrained.resolve()}
        if self.frozen:
            defaults = {**defaults, "folds": _IMAGE_DEFAULTS["folds"]}
        elif self.model == "resnet18":
            defaults = {**defaults, "learning_rate": _FINE_TUNING_RATE}
            # The network normalises pixels as it was pretrained to.
            required["standardise"] = False
        if self.audit_released:
            defaults = {**defaults, "audit_runs": 10 if images else 35}
        if self.epsilon:
            # Stopping early would look at the data, so DP trains for all the rounds.
            defaults = {**defaults, "rounds": MOST_ROUNDS["images" if images else "table"]}
        return self.of(**{**defaults, **self.model_dump(exclude_none=True), **required})

    def to_toml(self) -> str:
        machine = {"jobs", "device", "scheduler"}
        settings = self.model_dump(mode="json", exclude_none=True, exclude=machine)
        settings["data"] = [str(file.resolve()) for file in self.data]
        if self.pretrained:
            settings["pretrained"] = str(self.pretrained.resolve())
        return tomli_w.dumps({"format": FORMAT_VERSION, **settings})


_TABLE_DEFAULTS = {
    "schemes": "alone,pooled,ensemble,cyclic,fedavg",
    "model": "linear",
    "folds": 5,
    "audit_runs": 32,
}
_FINE_TUNING_RATE = 0.0001
_IMAGE_DEFAULTS = {
    "schemes": "alone,pooled,fedavg",
    "model": "cnn",
    "folds": 1,
    "audit_runs": 4,
    "learning_rate": 0.001,
    "weight_decay": 0.0,
}


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _explain(problem: Any) -> str:
    name = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        return f"'{name}' is not a setting. `crossward study --help` lists them."
    reason = problem["msg"].removeprefix("Value error, ")
    return f"{flag(name)} cannot be {problem['input']!r}. {reason}."
