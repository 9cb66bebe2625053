"""review.html: results with the worst first. It needs no network, and its pictures load as they come into view."""

import hashlib
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from PIL import Image

from ... import __version__
from .assets import SCRIPT, STYLE

VERDICTS = {"failed": "failed", "review": "to review", "ok": "ok", "accepted": "accepted"}
"""In the page's order, with its words for them."""


class Entry(NamedTuple):
    """One case or frame."""

    name: str
    verdict: str
    reasons: Sequence[str] = ()
    notes: Sequence[str] = ()
    expected_dice: Mapping[str, float] = {}
    side: str = ""
    measures: Mapping[str, float | None] = {}
    not_measured: Sequence[str] = ()
    picture: Path | None = None
    frames: Path | None = None
    """A cine's own page."""

    @property
    def lowest_dice(self) -> float | None:
        return min(self.expected_dice.values(), default=None)


def review_page(entries: Sequence[Entry], folder: Path, noun: str, whole: Entry | None = None) -> str:
    """The page that is to lie in `folder`. A cine's frames are accepted together, as its `whole`."""
    entries = sorted(entries, key=lambda entry: (list(VERDICTS).index(entry.verdict), _or_one(entry.lowest_dice)))
    counts, title = Counter(entry.verdict for entry in entries), f"{len(entries):,} {noun}{'s' * (len(entries) != 1)}"
    tally = "".join(_badge(verdict, f"{counts[verdict]:,} ") for verdict in VERDICTS if counts[verdict])
    sections = [_section(entry, number, folder, can_tick=not whole) for number, entry in enumerate(entries, 1)]
    body = "\n".join([_section(whole, 0, folder, can_tick=True) if whole else "", *sections])
    # Ticks are remembered under this key, so that they do not pass to results that have changed.
    key = hashlib.sha256(body.encode()).hexdigest()[:16]
    return f"""<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>Review of {title}</title><style>{STYLE}</style></head>
<body data-key="{key}" data-results="{".." if whole else "."}">
<nav><h1>{title}</h1><p>{tally}</p><div>
{"".join(_link(entry, number) for number, entry in enumerate(entries, 1))}</div></nav>
<main><p class="help">The worst come first. Expected Dice is the model's own estimate, not a comparison with the truth.
The letter on a plane says what lies at its left. Keys: <kbd>j</kbd> next, <kbd>k</kbd> previous, <kbd>x</kbd> tick.
FourierSSM {__version__}, for research and not for diagnosis.</p>
{body}</main>
<footer hidden><span></span><input readonly aria-label="Command"><button>Copy</button></footer>
<script>{SCRIPT}</script></body></html>
"""


def _or_one(dice: float | None) -> float:
    return 1 if dice is None else dice


def _badge(verdict: str, before: str = "") -> str:
    return f'<b class="badge {verdict}">{before}{VERDICTS[verdict]}</b> '


def _link(entry: Entry, number: int) -> str:
    dice = "" if entry.lowest_dice is None else f"<i>{entry.lowest_dice:.2f}</i>"
    return f'<a href="#r{number}" class="{entry.verdict}"><span>{escape(entry.name)}</span>{dice}</a>\n'


def _section(entry: Entry, number: int, folder: Path, can_tick: bool) -> str:
    dice = " · ".join(f"{escape(name)} <b>{dice:.2f}</b>" for name, dice in entry.expected_dice.items())
    tick = f'<label><input type="checkbox" value="{escape(shlex.quote(entry.name))}"> Looks right</label>'
    heading = [
        f"<h2>{escape(entry.name)}</h2>{_badge(entry.verdict)}",
        f"<span>{escape(entry.side)}</span>" if entry.side else "",
        f"<span>expected Dice: {dice}</span>" if dice else "",
        f'<a href="{_address(entry.frames, folder)}">Every frame</a>' if entry.frames else "",
        tick if can_tick and entry.verdict in ("review", "ok") else "",
    ]
    remarks = [f'<li class="reason">{escape(reason)}</li>' for reason in entry.reasons]
    remarks += [f"<li>{escape(note)}</li>" for note in entry.notes]
    return (
        f'<section id="r{number}"><header>{"".join(heading)}</header><ul>{"".join(remarks)}</ul>'
        f"{_measures(entry, is_open=not number)}{_picture(entry, folder, is_curve=not number)}</section>"
    )


def _measures(entry: Entry, is_open: bool) -> str:
    lines = [f"{column}  {value:.6g}" for column, value in entry.measures.items() if value is not None]
    missing = "".join(f"<p>Not measured: {escape(reason)}</p>" for reason in entry.not_measured)
    if not (lines or missing):
        return ""
    listed = escape("\n".join(lines))
    return (
        f"<details{' open' * (is_open or not lines)}><summary>Measures</summary><pre>{listed}</pre>{missing}</details>"
    )


def _picture(entry: Entry, folder: Path, is_curve: bool) -> str:
    if entry.picture is None:
        return ""
    # With its size given, nothing moves when a picture arrives.
    with suppress(OSError), Image.open(entry.picture) as picture:
        size, words = f'width="{picture.width}" height="{picture.height}"', escape(entry.name)
        return f'<img loading="lazy" src="{_address(entry.picture, folder)}" {size} alt="{words}">'
    return (
        "" if is_curve else "<p>There is no picture of these labels. Running <code>segment</code> again draws one.</p>"
    )


def _address(file: Path, folder: Path) -> str:
    return quote(file.relative_to(folder).as_posix(), errors="surrogateescape")
