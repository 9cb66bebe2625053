"""The report's section on the measures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...anatomy.body_surface import PER_BSA
from ...anatomy.measures import REASON_COLUMN
from ...anatomy.views import MeasureChart
from ..statistics.comparison import Comparison, mean_and_sd
from ..statistics.findings import UNITS, Findings, unphased
from ..statistics.permutation import LEVEL
from ..statistics.regression import CONFIDENCE
from ..statistics.sentences import p_text
from .markup import Gallery, folded, note, table

_INTERVAL = f"{CONFIDENCE:.0%} CI"


def measures_section(findings: Findings, gallery: Gallery) -> str:
    comparison, anatomy = findings.comparison, findings.atlas.anatomy
    groups = comparison.design.groups if comparison else ()
    tests = {row["measure"]: row for row in comparison.measures} if comparison else {}
    means, heads, rows = _shown(findings), ["Measure", "Subjects", "All", *groups], []
    for name, values in means.items():
        test = tests.get(name, {})
        row = [title_of(name, anatomy.abbreviations), str(len(values)), _spread(*mean_and_sd(values))]
        row += [_spread(test.get(f"mean_{group}"), test.get(f"sd_{group}")) for group in groups]
        cells = _effect_cells(test) if comparison else []
        rows.append(row + (cells[::2] if len(groups) > 2 else cells))
    notes = ["Mean ± SD over subjects."]
    if comparison:
        heads += ["Range"] if len(groups) > 2 else [comparison.design.contrasts[0], _INTERVAL]
        heads += ["Corrected p"]
        notes.append("Each p is corrected for all the measures" + (" and pairs." if len(groups) > 2 else "."))
        if adjusted := ", ".join(each.name for each in comparison.design.adjusted):
            notes.append(f"Effects, intervals and p are adjusted for {adjusted}; the means are not.")
    if cut := sorted(findings.atlas.cut_sizes):
        notes.append(f"{', '.join(map(title_of, cut))} depend on how much each scan shows, so they are not tested.")
    return "".join(
        [
            table(heads, rows, marked=[_is_significant(tests.get(name, {})) for name in means]),
            note(" ".join(notes)),
            _pairs(comparison, list(means), anatomy.abbreviations) if comparison else "",
            *(_chart(findings, chart, gallery) for chart in anatomy.charts),
            _every_case(findings),
        ]
    )


def title_of(column: str, abbreviations: Sequence[str] = ()) -> str:
    """`lv_edv_ml` as `LV EDV (mL)`."""
    name = unphased(column)
    *words, unit = name.removesuffix(PER_BSA).split("_")
    per = "/m²" if name.endswith(PER_BSA) else ""
    title = " ".join(word.upper() if word in abbreviations else word for word in words)
    return f"{title[:1].upper()}{title[1:]}{column.removeprefix(name).replace(' ', ' at ')} ({UNITS[unit]}{per})"


def _shown(findings: Findings) -> dict[str, np.ndarray]:
    """Each subject's mean of the measures that no chart shows, areas last."""
    subjects = np.array([case.subject or case.id for case in findings.cases])
    charted = tuple(column for chart in findings.atlas.anatomy.charts for column in chart.columns)
    means = {}
    for name, values in findings.measures.items():
        known = ~np.isnan(values) & findings.included
        index = np.unique(subjects[known], return_inverse=True)[1]
        means[name] = np.bincount(index, values[known]) / np.bincount(index)
    # A cavity's volume at ED is also the EDV. The last name is the clinical one.
    distinct = {values.tobytes(): name for name, values in means.items()}.values()
    return {
        name: values
        for name, values in sorted(means.items(), key=lambda item: "_area_" in item[0])
        if not name.startswith(charted) and (name in distinct or not len(values))
    }


def _pairs(comparison: Comparison, shown: Sequence[str], abbreviations: Sequence[str]) -> str:
    if not (tests := [test for test in comparison.measure_pairs if test["measure"] in shown]):
        return ""
    rows = [[title_of(test["measure"], abbreviations), test["pair"], *_effect_cells(test)] for test in tests]
    heads = ["Measure", "Pair", "Difference", _INTERVAL, "Corrected p"]
    return folded("Each pair of groups", table(heads, rows, marked=list(map(_is_significant, tests))))


def _is_significant(test: Mapping[str, Any]) -> bool:
    return test.get("p_corrected") is not None and test["p_corrected"] <= LEVEL


def _effect_cells(test: Mapping[str, Any]) -> list[str]:
    if test.get("p_corrected") is None:
        return ["", "", ""]
    effect, low, high = test["effect"], test["ci_low"], test["ci_high"]
    decimals = _decimals(abs(effect) if low is None else max(abs(low), abs(high)))
    interval = "" if low is None else f"{low:+.{decimals}f} to {high:+.{decimals}f}"
    return [f"{effect:+.{decimals}f}", interval, p_text(test["p_corrected"])]


def _chart(findings: Findings, chart: MeasureChart, gallery: Gallery) -> str:
    phase = " ED" if f"{chart.columns[0]} ED" in findings.measures else ""
    if chart.columns[0] + phase not in findings.measures:
        return ""
    cohorts = {"All cases": findings.included}
    if findings.comparison and (groups := findings.comparison.design.groups):
        cohorts = {group: findings.case_values == index for index, group in enumerate(groups)}
    figures = [
        gallery.figure(
            chart.draw({column: mean_and_sd(findings.measures[column + phase][own])[0] for column in chart.columns}),
            f"{chart.title.lower()} {name}".replace(" ", "_"),
            f"{name}: mean {chart.title.lower()}{' at end-diastole' if phase else ''}.",
        )
        for name, own in cohorts.items()
    ]
    return f'<h3>{chart.title}</h3><div class="grid">{"".join(figures)}</div>{note(chart.note)}'


def _every_case(findings: Findings) -> str:
    columns = list(dict.fromkeys(map(unphased, findings.measures)))
    measured = [row for row in findings.rows if row["status"] != "failed"]
    heads = ["Case", *(title_of(name, findings.atlas.anatomy.abbreviations) for name in columns)]
    rows = ([row["id"], *(_number(row.get(name)) for name in columns)] for row in measured)
    page = folded("Each case's measures", table(heads, rows))
    if gaps := [(row["id"], row[REASON_COLUMN]) for row in measured if row.get(REASON_COLUMN)]:
        page += folded("Why some are empty", table(["Case", "Reason"], gaps, "words"))
    if findings.notes:
        page += folded("Notes", table(["Case", "Note"], findings.notes, "words"))
    return page


def _decimals(value: float) -> int:
    """For three significant digits, however small the value; and one decimal up to a thousand."""
    return 1 if not value or 10 <= abs(value) < 1000 else max(2 - int(np.floor(np.log10(abs(value)))), 0)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.{_decimals(value)}f}"


def _spread(mean: float | None, sd: float | None) -> str:
    if mean is None or sd is None:
        return _number(mean)
    decimals = _decimals(max(abs(mean), sd))
    return f"{mean:.{decimals}f} ± {sd:.{decimals}f}"
