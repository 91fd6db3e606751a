"""A plan's settings. Each becomes an option of the command, with its help."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from crossward.limits import IMAGE_SIDE, SIMULATED_SITES
from crossward.plan.values import (
    Address,
    Epsilons,
    File,
    Files,
    Names,
    Rules,
    SchemeName,
    Schemes,
    Storable,
    Text,
    Widths,
)


def _setting(default: Any, group: str, description: str, **limits: Any) -> Any:
    return Field(default, title=group, description=description, **limits)


class Entry(BaseModel):
    """One column in the data dictionary: what all sites agree on, known without seeing a row."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    type: Literal["number", "date", "category"]
    unit: Storable = ""
    range: tuple[float, float] | None = None
    levels: tuple[Text, ...] = ()
    missing: tuple[Text, ...] = ()


class Fields(BaseModel):
    """`None` leaves a setting to the study: see `defaults.py`, and tuning."""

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
    sites: int | None = _setting(
        None, "Data", "Simulate this many sites.", ge=2, le=SIMULATED_SITES
    )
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
        None, "Data", "Resize image files to this many pixels a side.", ge=4, le=IMAGE_SIDE
    )
    dictionary: dict[Storable, Entry] = _setting({}, "Data", "The data dictionary, by column.")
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
    pretrained: File | None = _setting(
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
    min_cell: int = _setting(
        5, "Privacy", "The fewest patients behind any figure shown.", ge=1, le=10**9
    )

    jobs: int | None = _setting(None, "Machine", "Cores to use; all if left out.", ge=1, le=4096)
    device: Literal["auto", "cpu", "cuda"] = _setting("auto", "Machine", "auto, cpu or cuda.")
    # Not dumped while empty, since a consortium's agreement is known by the hash of its dump.
    scheduler: Address | None = _setting(
        None,
        "Machine",
        "Train on the Dask cluster at this address. Its workers get all the data.",
        exclude_if=lambda address: address is None,
    )
