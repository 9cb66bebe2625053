"""The pieces of a page. Users' text stays text."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from ...files.cases import file_stem
from ...files.output import atomic

PRINT_DPI = 300
PAGE_REDUCTION = 2
"""The page holds its own copy of each figure, this many times smaller."""


@dataclass(frozen=True)
class Gallery:
    """Saves each figure for print as it goes into the page."""

    folder: Path

    def figure(self, figure: Figure, name: str, caption: str) -> str:
        small = io.BytesIO()
        with atomic(self.folder / f"{file_stem(name)}.png") as temporary:
            figure.savefig(temporary, format="png", dpi=PRINT_DPI)
            with Image.open(temporary) as picture:
                picture.convert("RGB").reduce(PAGE_REDUCTION).save(small, "PNG")
        return f"<figure>{image(small.getvalue(), 'png', caption)}<figcaption>{escape(caption)}</figcaption></figure>"


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], style: str = "", marked: Sequence[bool] = ()) -> str:
    lines = ["<tr>" + "".join(f"<th>{escape(head)}</th>" for head in heads) + "</tr>"] if any(heads) else []
    for number, row in enumerate(rows):
        cells = "".join(f"<td>{escape(cell)}</td>" for cell in row)
        lines.append(f'<tr class="marked">{cells}</tr>' if marked and marked[number] else f"<tr>{cells}</tr>")
    return f'<div class="scroll"><table class="{style}">{"".join(lines)}</table></div>'


def folded(title: str, body: str, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{escape(title)}</summary>{body}</details>"


def image(content: bytes, kind: str, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'
