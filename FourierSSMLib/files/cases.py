"""Case tables."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..cases import Case
from .tables import read_table, write_table

COLUMNS = ("id", "image", "segmentation", "landmarks", "side", "subject", "phase")


def read_cases(source: str | Path | Sequence[Case]) -> list[Case]:
    if not isinstance(source, str | Path):
        return list(source)
    folder = Path(source).absolute().parent
    return [
        Case(
            row["id"],
            tuple(folder / value for key, value in row.items() if re.fullmatch(r"image(_\d+)?", key) and value),
            folder / row["segmentation"] if row.get("segmentation") else None,
            folder / row["landmarks"] if row.get("landmarks") else None,
            row.get("side") or None,
            row.get("subject") or row["id"],
            row.get("phase") or None,
            {key: value for key, value in row.items() if key not in COLUMNS and not key.startswith("image_")},
        )
        for row in read_table(source)
    ]


def write_cases(path: str | Path, cases: Sequence[Case]) -> None:
    def relative(file: Path | None) -> str | None:
        return file and os.path.relpath(file, Path(path).parent)

    rows = [
        {"id": case.id}
        | {f"image_{n}" if n > 1 else "image": relative(image) for n, image in enumerate(case.images, 1)}
        | {"segmentation": relative(case.segmentation), "landmarks": relative(case.landmarks)}
        | {"side": case.side, "subject": case.subject, "phase": case.phase}
        | case.covariates
        for case in cases
    ]
    write_table(path, rows)


def append_case(path: str | Path, case: Case) -> None:
    write_cases(path, [*(read_cases(path) if Path(path).exists() else []), case])


def file_stem(case_id: str) -> str:
    safe = re.sub(r"[^\w\- ]", "_", case_id)[:80]
    return safe if safe == case_id else f"{safe}-{hashlib.sha256(case_id.encode()).hexdigest()[:8]}"
