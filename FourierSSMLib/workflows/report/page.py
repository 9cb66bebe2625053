"""report.html: one page that holds its own pictures and needs no script or network."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ... import __version__
from ...anatomy.measures import REASON_COLUMN
from ...anatomy.views import MeasureChart
from ..statistics.comparison import LEAST_SHARE_SEEN, Comparison, mean_and_sd
from ..statistics.findings import UNITS, Findings, cut_sizes, p_text
from ..statistics.permutation import LEVEL, SHUFFLES
from . import charts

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
th { vertical-align: bottom; border-color: #8793a0 } tr > :first-child { text-align: left }
.words td, .words th { text-align: left } summary { cursor: pointer; margin: 1em 0 }
.review { color: #a34700 } .marked { font-weight: 600; background: #f3f8fb }
"""


def report_page(findings: Findings) -> str:
    with rc_context(_PLOT_STYLE), warnings.catch_warnings():
        # The page's text shows any script; only a label in a plot may lack a letter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = {
            "Difference": _difference(findings, findings.comparison) if findings.comparison else "",
            "Measures": _measures(findings),
            "Modes of variation": _modes(findings),
            "Left and right": _asymmetry(findings),
            "Cases": _cases(findings),
            "Model": _table(["", ""], findings.model.describe().items(), "words"),
        }
    shown = [(title, body) for title, body in sections.items() if body]
    title = escape(f"Shape analysis: {', '.join(structure.name for structure in findings.model.structures)}")
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
            _note(f"FourierSSM {__version__}. For research, not for diagnosis."),
            f'<ul class="summary">{"".join(f"<li>{escape(line)}</li>" for line in findings.summary)}</ul><nav>',
            *(f'<a href="#s{number}">{heading}</a>' for number, (heading, _) in enumerate(shown)),
            "</nav>",
            *(f'<h2 id="s{number}">{heading}</h2>\n{body}' for number, (heading, body) in enumerate(shown)),
            "</body></html>\n",
        ]
    )


def _difference(findings: Findings, comparison: Comparison) -> str:
    design = comparison.design
    sizes = [f"{group}: {np.sum(design.values == index)}" for index, group in enumerate(design.groups)]
    parts = [
        f"<p>By <b>{escape(design.column)}</b>. Subjects: {escape(', '.join(sizes) or str(design.subject_count))}.</p>"
    ]
    for name, test in comparison.variants.items():
        caption = f"Shape {name}: overall p = {p_text(test.p)}. Dark grey: not covered by enough scans."
        parts.append(f"<h3>{name.capitalize()}</h3>")
        parts.append(_figure(charts.difference_figure(findings.model, comparison, test), caption))
    shuffled = "within each subject" if design.within else "between whole subjects, whose rows were averaged"
    method = (
        "Method: distances along the mean surface's normals after Procrustes alignment, at the points that at least "
        f"{LEAST_SHARE_SEEN:.0%} of the scans cover. The values of {design.column} were shuffled {SHUFFLES:,} times "
        f"{shuffled}, so the smallest possible p is {1 / (SHUFFLES + 1):.4f}. "
        "Each point's p is corrected for all the points by the largest F."
    )
    return "".join(parts) + _note(method)


def _measures(findings: Findings) -> str:
    comparison, subjects = findings.comparison, np.array([case.subject or case.id for case in findings.cases])
    groups = comparison.design.groups if comparison else ()
    tests = {row["measure"]: row for row in comparison.measures} if comparison else {}
    rows: list[list[str]] = []
    marked, anatomy = [], findings.model.anatomy
    charted = tuple(column for chart in anatomy.charts for column in chart.columns)
    # A cavity's volume at ED is also the EDV. The last name is the clinical one.
    means = {name: _per_subject(values, subjects) for name, values in findings.measures.items()}
    distinct = {values.tobytes(): name for name, values in means.items()}.values()
    for name, values in sorted(means.items(), key=lambda item: "_area_" in item[0]):
        if name.startswith(charted) or (len(values) and name not in distinct):
            continue
        row, test = (
            [_title(name, anatomy.abbreviations), str(len(values)), _spread(*mean_and_sd(values))],
            tests.get(name, {}),
        )
        row += [_spread(test.get(f"mean_{group}"), test.get(f"sd_{group}")) for group in groups]
        if comparison:
            effect, p = test.get("effect", 0), test.get("p_corrected")
            row += (
                ["", ""]
                if p is None
                else [np.format_float_positional(effect, 3, fractional=False, trim="-", sign=True), p_text(p)]
            )
            marked += [len(rows)] if p is not None and p <= LEVEL else []
        rows.append(row)
    heads = ["Measure", "Subjects", "All", *groups]
    notes = ["Mean ± SD over subjects."]
    if comparison:
        effect_name = f"{groups[1]} \N{MINUS SIGN} {groups[0]}" if len(groups) == 2 else "Range" if groups else "Slope"
        heads += [effect_name, "Corrected p"]
        notes.append("Each p is corrected for all the measures.")
    if cut := sorted(cut_sizes(findings.model)):
        notes.append(f"{', '.join(map(_title, cut))} depend on how much each scan shows, so they are not tested.")
    charts = "".join(_chart(findings, chart) for chart in anatomy.charts)
    return _table(heads, rows, marked=marked) + _note(" ".join(notes)) + charts + _every_case(findings)


def _per_subject(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    index = np.unique(subjects[known], return_inverse=True)[1]
    return np.bincount(index, values[known]) / np.bincount(index)


def _chart(findings: Findings, chart: MeasureChart) -> str:
    phase = " ED" if f"{chart.columns[0]} ED" in findings.measures else ""
    if chart.columns[0] + phase not in findings.measures:
        return ""
    cohorts = {"All cases": np.ones(len(findings.members), bool)}
    if findings.comparison and (design := findings.comparison.design).groups:
        cohorts = {group: design.case_values == index for index, group in enumerate(design.groups)}
    figures = [
        _figure(
            chart.draw({column: mean_and_sd(findings.measures[column + phase][own])[0] for column in chart.columns}),
            f"{name}: mean {chart.title.lower()}{' at end-diastole' if phase else ''}.",
        )
        for name, own in cohorts.items()
    ]
    return f'<h3>{chart.title}</h3><div class="grid">{"".join(figures)}</div>{_note(chart.note)}'


def _every_case(findings: Findings) -> str:
    columns = list(dict.fromkeys(name.removesuffix(" ED").removesuffix(" ES") for name in findings.measures))
    measured = [row for row in findings.rows if row["status"] != "failed"]
    table = _table(
        ["Case", *(_title(name, findings.model.anatomy.abbreviations) for name in columns)],
        ([row["id"], *(_number(row.get(name)) for name in columns)] for row in measured),
    )
    page = f"<details><summary>Each case's measures</summary>{table}</details>"
    if gaps := [(row["id"], row[REASON_COLUMN]) for row in measured if row.get(REASON_COLUMN)]:
        page += f"<details><summary>Why some are empty</summary>{_table(['Case', 'Reason'], gaps, 'words')}</details>"
    return page


def _modes(findings: Findings) -> str:
    model = findings.model
    if not model.pca.rank:
        return ""
    modes = f"The first modes of the PCA model of {model.case_count} cases, at ±2 SD. Dark grey: in no scan."
    return (
        _figure(charts.modes_figure(model), modes)
        + '<div class="grid pair">'
        + _figure(charts.variance_figure(model.pca.variances), "The variance that the model's modes hold.")
        + _figure(charts.scores_figure(findings), "Each case's scores. Rings mark outliers.")
        + "</div>"
    )


def _asymmetry(findings: Findings) -> str:
    if not findings.asymmetries:
        return ""
    pairs = sorted(findings.asymmetries, key=lambda pair: -pair.figures["mean_distance_mm"])
    cases = findings.cases
    rows = [
        [cases[pair.left].id, cases[pair.right].id, *(f"{mm:.2f}" for mm in pair.figures.values())] for pair in pairs
    ]
    figure = _figure(charts.asymmetry_figure(findings), "The distance between a subject's left and mirrored right.")
    return figure + _table(["Left", "Right", *map(_title, pairs[0].figures)], rows)


def _cases(findings: Findings) -> str:
    order = {"failed": 0, "review": 1}
    rows = sorted(findings.rows, key=lambda row: order.get(row["status"], 2))
    noted = [(row["id"], row["status"], row["reason"]) for row in rows if row["reason"]]
    thumbnails = {member.case.id: member.thumbnail for member in findings.members if member.thumbnail}
    figures = [
        f'<figure>{_image(thumbnails[row["id"]], "jpeg", row["id"])}<figcaption class="{escape(row["status"])}">'
        f"<b>{escape(row['id'])}</b> {escape(row['reason'])}</figcaption></figure>"
        for row in rows
        if row["id"] in thumbnails
    ]
    listing = _table(["Case", "Status", "Reason"], noted, "words") if noted else "<p>No case is in doubt.</p>"
    return listing + (
        f'{_note("Overlays, doubtful ones first.")}<div class="grid">{"".join(figures)}</div>' if figures else ""
    )


def _title(column: str, abbreviations: Sequence[str] = ()) -> str:
    """`lv_edv_ml` as `LV EDV (mL)`."""
    name = column.removesuffix(" ED").removesuffix(" ES")
    *words, unit = name.split("_")
    title = " ".join(word.upper() if word in abbreviations else word for word in words)
    return f"{title[:1].upper()}{title[1:]}{column.removeprefix(name).replace(' ', ' at ')} ({UNITS[unit]})"


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if abs(value) >= 1000 else f"{value:.{1 + (abs(value) < 5)}f}"


def _spread(mean: float | None, sd: float | None) -> str:
    return (
        _number(mean)
        if mean is None or sd is None
        else f"{_number(mean)} ± {sd:.{len(_number(mean).partition('.')[2])}f}"
    )


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]], style: str = "", marked: Sequence[int] = ()) -> str:
    lines = ["<tr>" + "".join(f"<th>{escape(head)}</th>" for head in heads) + "</tr>"] if any(heads) else []
    for number, row in enumerate(rows):
        cells = "".join(f"<td>{escape(cell)}</td>" for cell in row)
        lines.append(f'<tr class="marked">{cells}</tr>' if number in marked else f"<tr>{cells}</tr>")
    return f'<div class="scroll"><table class="{style}">{"".join(lines)}</table></div>'


def _image(content: bytes, kind: str, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def _figure(figure: Figure, caption: str) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=140)
    return f"<figure>{_image(picture.getvalue(), 'png', caption)}<figcaption>{escape(caption)}</figcaption></figure>"
