import io
import re
import subprocess
import sys

from report.handmade import make_results
from rich.console import Console

from crossward.report.terminal import summary


def printed(results, width=80):
    output = io.StringIO()
    Console(file=output, width=width, color_system=None).print(summary(results))
    return output.getvalue()


def test_each_scheme_has_its_performance_beside_its_risk():
    text = printed(make_results({"fedavg": 0.06, "cyclic": "training diverged"}))
    assert text.startswith("Train together with fedavg: it clearly beats")
    assert re.search(r"fedavg +0\.810 +\+0\.060 +clear gain +0\.505", text)
    assert re.search(r"cyclic .*\[1\].*no verdict", text)
    assert "[1] training diverged" in text


def test_names_are_neither_markup_nor_escape_codes():
    text = printed(make_results(outcome="[/bold] :smile: \x1b[2J"), width=200)
    assert "[/bold] :smile:" in text
    assert "\x1b" not in text


def test_the_summary_needs_neither_matplotlib_nor_torch():
    code = "import sys, crossward.report.terminal; print({'matplotlib', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
