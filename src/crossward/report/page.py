"""The report as one HTML page that needs no script, font or other file."""

from collections.abc import Callable
from functools import cache
from html import escape

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from crossward.report.answer import benefit_sentences, caveats
from crossward.report.comparison import Comparison
from crossward.report.exposure import Audit
from crossward.report.palette import swatch
from crossward.report.risk import risk_sentences
from crossward.report.sections.attacks import attacks_section
from crossward.report.sections.calibration import calibration_section
from crossward.report.sections.coefficients import coefficients_section
from crossward.report.sections.curves import curves_section
from crossward.report.sections.data import data_section
from crossward.report.sections.guarantee import guarantee_section
from crossward.report.sections.methods import findings_section, methods_section
from crossward.report.sections.privacy import privacy_section
from crossward.report.sections.reach import subgroups_section, unseen_section
from crossward.report.sections.schemes import schemes_section, sites_section
from crossward.report.sections.section import Material, Section
from crossward.report.sections.variations import learning_section, sweep_section
from crossward.report.wording import counted
from crossward.results import Results

SECTIONS: tuple[Callable[[Material], Section | None], ...] = (
    findings_section,
    schemes_section,
    sites_section,
    learning_section,
    privacy_section,
    guarantee_section,
    calibration_section,
    subgroups_section,
    unseen_section,
    coefficients_section,
    sweep_section,
    curves_section,
    attacks_section,
    data_section,
    methods_section,
)
"""What follows the answer, in order. A builder with nothing to show returns None."""


def render(results: Results) -> str:
    comparison, audit = Comparison(results), Audit(results)
    material = Material(results, comparison, audit)
    sites = counted(len(comparison.sites), "simulated site" if results.plan.sites else "site")
    template = page_environment().get_template("report.html")
    return template.render(
        title=f"Predicting {results.schema.outcome} at {sites}",
        # Names only: a folder can give away a user or a project.
        files=[file.name for file in results.plan.data],
        caveats=caveats(results),
        benefit=benefit_sentences(results, comparison, audit),
        risk=risk_sentences(results, audit, comparison.featured),
        sections=[section for build in SECTIONS if (section := build(material))],
    )


def embed(results: Results) -> str:
    """The page in a frame, so that its style and a notebook's leave each other alone."""
    return (
        '<iframe sandbox="" title="Crossward report" style="width:100%;height:46rem;border:0" '
        f'srcdoc="{escape(render(results))}"></iframe>'
    )


@cache
def page_environment(*packages: str) -> Environment:
    """The report's templates, and those of other packages whose pages build on them."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "crossward.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(swatch=swatch, kind=lambda block: type(block).__name__)
    return environment
