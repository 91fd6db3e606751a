"""One scheme again with one thing varied: the number of patients, or the work in a round."""

from crossward.report.canvas import Chart, Panel
from crossward.report.estimates import Estimate, count_of, estimate_of, number_of
from crossward.report.plots import drawing, points
from crossward.report.sections.section import Material, Section
from crossward.report.tables import Cell, Table, count_cell, figure_cell
from crossward.report.wording import METRICS, signed, significant


def learning_section(material: Material) -> Section | None:
    table = material.results.learning
    if table.empty:
        return None
    steps = table.sort_values("fraction").to_dict("records")
    pairs = [(Estimate(100 * number_of(step["fraction"])), estimate_of(step)) for step in steps]
    if not any(figure.known for _, figure in pairs):
        return None
    metric = f"Mean {METRICS[steps[0]['metric']]}"
    panels: list[Panel] = []
    with drawing(panels, "", "Share of the training patients (%)", metric) as axes:
        points(axes, "pooled", pairs, joined=True)
        axes.set_xlim(0, 104)
    caption = (
        "The learning curve of pooled, trained on part of its patients, with 95% intervals. If it "
        "is still improving at 100%, more patients of the same kind may help. A real partner's "
        "patients differ, so this is not the gain to expect from one."
    )
    return Section("What more patients are worth", [Chart("", panels, caption, ["pooled"])])


def sweep_section(material: Material) -> Section | None:
    settings = material.results.sweep.to_dict("records")
    if not settings:
        return None
    rows = [
        [
            Cell(str(setting["local_epochs"])),
            count_cell(count_of(setting["batch_size"])),
            figure_cell(estimate_of(setting)),
            figure_cell(Estimate(number_of(setting["overfitting"])), signed),
            count_cell(count_of(setting["rounds"])),
            figure_cell(Estimate(number_of(setting["bytes_sent"])), _size),
        ]
        for setting in settings
    ]
    metric = f"Mean {METRICS[settings[0]['metric']]}"
    columns = ["Local epochs", "Batch size", metric, "Overfitting", "Rounds", "Sent"]
    caption = (
        "Each row is fedavg. Overfitting is validation loss less training loss. Sent is the "
        "traffic of training one model. Ranges are 95% intervals; the rows are not tested against "
        "each other, and the best of them is flattered by chance."
    )
    return Section("Local epochs and batch size", [Table("", columns, rows, caption)])


def _size(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 1000:
            return f"{significant(size)} {unit}"
        size /= 1000
    return f"{significant(size)} GB"
