"""report.html: one page that holds its own pictures and needs no script or network."""

import warnings
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context

from ... import __version__
from ...files.output import write_text
from ...shapes.space import ShapeSpace
from ..statistics.comparison import Comparison
from ..statistics.findings import Findings
from ..statistics.permutation import LEVEL
from ..statistics.sentences import ONE_CASE, design_text, p_text
from . import charts
from .markup import PRINT_DPI, Gallery, folded, image, note, table
from .measures import measures_section, title_of

FIGURES_FOLDER = "figures"
MOST_PAIRS_UNFOLDED = 3
"""The maps of more would fill several screens."""

_PLOT_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2733; max-width: 1080px; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: 0 } h2 { margin-top: 2em; border-bottom: 1px solid #d5dbe1; break-after: avoid }
img { max-width: 100% } figure { margin: 1em 0; break-inside: avoid; overflow-wrap: anywhere }
figcaption, .note { color: #566372; font-size: 13.5px } nav a { margin-right: 1.2em; color: #0072b2 }
.summary { background: #eef5fa; border-left: 4px solid #0072b2; padding: .8em 1em .8em 2em }
.grid { display: grid; gap: 0 1.2em; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)) }
.pair { grid-template-columns: repeat(auto-fit, minmax(320px, 1fr)) } .grid figure { margin: .5em 0 }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-size: 13.5px; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; border-bottom: 1px solid #e4e8ec; text-align: right }
td { white-space: nowrap } .words td { white-space: normal; overflow-wrap: anywhere }
th { vertical-align: bottom; border-color: #8793a0 } tr > :first-child { text-align: left }
.words td, .words th { text-align: left } summary { cursor: pointer; margin: 1em 0 }
.review { color: #a34700 } .marked { font-weight: 600; background: #f3f8fb }
"""


def write_report(findings: Findings, path: Path) -> None:
    """The page, and beside it a folder of its figures."""
    gallery, description = Gallery(path.with_name(FIGURES_FOLDER)), findings.atlas.description
    with rc_context(_PLOT_STYLE), warnings.catch_warnings():
        # The page's text shows any script; only a label in a plot may lack a letter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = {
            "Difference": _difference(findings, findings.comparison, gallery) if findings.comparison else "",
            "Measures": measures_section(findings, gallery),
            "Modes of variation": _cohort_modes(findings, gallery) + _model_modes(findings, gallery),
            "Left and right": _asymmetry(findings, gallery),
            "Methods": f"<p>{escape(findings.methods)}</p>"
            + note(f"This paragraph is in methods.txt, and each figure in {FIGURES_FOLDER}/ at {PRINT_DPI} dpi."),
            "Cases": _cases(findings),
            "Model": table(["", ""], description, "words") if description else "",
        }
    shown = [(title, body) for title, body in sections.items() if body]
    title = escape(f"Shape analysis: {findings.atlas.title}")
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
        note(f"FourierSSM {__version__}. For research, not for diagnosis."),
        f'<ul class="summary">{"".join(f"<li>{escape(line)}</li>" for line in findings.summary)}</ul><nav>',
        *(f'<a href="#s{number}">{heading}</a>' for number, (heading, _) in enumerate(shown)),
        "</nav>",
        *(f'<h2 id="s{number}">{heading}</h2>\n{body}' for number, (heading, body) in enumerate(shown)),
        "</body></html>\n",
    ]
    write_text(path, "\n".join(lines))


def _difference(findings: Findings, comparison: Comparison, gallery: Gallery) -> str:
    parts = [f"<p>By {escape(design_text(comparison.design))}.</p>"]
    for name, test in comparison.variants.items():
        caption = f"Shape {name}: overall p = {p_text(test.p)}. Dark grey: not covered by enough scans."
        figure, stem = charts.difference_figure(findings.atlas, comparison, test), name.replace(" ", "_")
        parts += [f"<h3>{name.capitalize()}</h3>", gallery.figure(figure, f"difference_{stem}", caption)]
        if test.pairs:
            rows = [[pair, p_text(own.p), f"{own.significant_share:.1%}"] for pair, own in test.pairs.items()]
            marked = [own.p <= LEVEL for own in test.pairs.values()]
            figure, is_open = charts.pairs_figure(findings.atlas, comparison, test), len(rows) <= MOST_PAIRS_UNFOLDED
            caption = f"Each pair, or the {charts.MOST_DRAWN_PAIRS} that differ most. Every p is corrected for all."
            parts.append(table(["Pair", "Corrected p", "Significant surface"], rows, marked=marked))
            parts.append(folded("Signed maps", gallery.figure(figure, f"pairs_{stem}", caption), is_open))
    return "".join(parts)


def _cohort_modes(findings: Findings, gallery: Gallery) -> str:
    if not (modes := findings.modes) or not modes.pca.rank:
        return ""
    heading = f"This cohort's own, from {findings.included.sum()} cases"
    return _modes(findings, gallery, "cohort", heading, modes.pca, modes.coverage, modes.standard)


def _model_modes(findings: Findings, gallery: Gallery) -> str:
    atlas = findings.atlas
    if not atlas.pca or not atlas.pca.rank:
        return f"<p>{ONE_CASE}</p>" if atlas.pca else ""
    heading = f"The model's, from {atlas.case_count} cases"
    return _modes(findings, gallery, "model", heading, atlas.pca, atlas.coverage, findings.scores.standard)


def _modes(
    findings: Findings,
    gallery: Gallery,
    name: str,
    heading: str,
    pca: ShapeSpace,
    coverage: np.ndarray,
    scores: np.ndarray,
) -> str:
    shapes = charts.modes_figure(findings.atlas, pca, coverage)
    return (
        f"<h3>{heading}</h3>"
        + gallery.figure(shapes, f"{name}_modes", f"The {name}'s first modes at ±2 SD. Dark grey: in no scan.")
        + '<div class="grid pair">'
        + gallery.figure(charts.variance_figure(pca.variances), f"{name}_variance", "The variance that they hold.")
        + gallery.figure(charts.scores_figure(findings, scores), f"{name}_scores", "The scores. Rings mark outliers.")
        + "</div>"
    )


def _asymmetry(findings: Findings, gallery: Gallery) -> str:
    if not findings.asymmetries:
        return ""
    pairs = sorted(findings.asymmetries, key=lambda pair: -pair.figures["mean_distance_mm"])
    cases = findings.cases
    rows = [
        [cases[pair.left].id, cases[pair.right].id, *(f"{mm:.2f}" for mm in pair.figures.values())] for pair in pairs
    ]
    caption = "The distance between a subject's left and mirrored right."
    figure = gallery.figure(charts.asymmetry_figure(findings), "asymmetry", caption)
    return figure + table(["Left", "Right", *map(title_of, pairs[0].figures)], rows)


def _cases(findings: Findings) -> str:
    order = {"failed": 0, "review": 1}
    rows = sorted(findings.rows, key=lambda row: order.get(row["status"], 2))
    noted = [(row["id"], row["status"], row["included"], row["reason"]) for row in rows if row["reason"]]
    thumbnails = {member.case.id: member.thumbnail for member in findings.members if member.thumbnail}
    figures = [
        f'<figure>{image(thumbnails[row["id"]], "jpeg", row["id"])}<figcaption class="{escape(row["status"])}">'
        f"<b>{escape(row['id'])}</b> {escape(row['reason'])}</figcaption></figure>"
        for row in rows
        if row["id"] in thumbnails
    ]
    listing = (
        table(["Case", "Status", "Included", "Reason"], noted, "words") if noted else "<p>No case is in doubt.</p>"
    )
    return listing + (
        f'{note("Overlays, doubtful ones first.")}<div class="grid">{"".join(figures)}</div>' if figures else ""
    )
