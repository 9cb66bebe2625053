"""Segment a table or folder of scans with Slicer's own Python, and on request save a scene for each case.

    Slicer --no-main-window --python-script SegmentBatch.py MODEL CASES FOLDER [--scenes]

Slicer exits with 0 if every case was segmented (even if some need review), 1 if any was not, and 2 on bad arguments.
"""

import argparse
import sys
import traceback
from pathlib import Path

import slicer


def segmentBatch(words: list[str]) -> int:
    parser = argparse.ArgumentParser("SegmentBatch.py", description="Segment a cohort with a FourierSSM model.")
    parser.add_argument("model", type=Path, help="a .fssm file, or starter:knee")
    parser.add_argument("cases", type=Path, help="a case table, or a folder of scans")
    parser.add_argument("folder", type=Path, help="for the results")
    parser.add_argument("--side", choices=("left", "right"), help="for the cases that give none")
    parser.add_argument("--scenes", action="store_true", help="also save each case as a new .mrb scene")
    arguments = parser.parse_args(words)

    sys.path.append(str(Path(__file__).resolve().parents[2]))  # So the module need not be in Slicer's settings.
    from FourierSSM import FourierSSMLogic
    from FourierSSMLib.core.errors import InputError

    logic = FourierSSMLogic()
    try:
        rows = logic.startBatch(arguments.model, arguments.cases, arguments.folder, side=arguments.side).wait()
        for row in rows:
            print(row["id"], row["status"], row["reason"], sep="\t")
            if arguments.scenes and row["status"] != "failed":
                slicer.mrmlScene.Clear()
                logic.saveScene(logic.openCase(arguments.model, arguments.folder, row["id"]))
    except InputError as error:
        print(error, file=sys.stderr)
        return 1
    return int(any(row["status"] == "failed" for row in rows))


if __name__ == "__main__":
    status = 1
    try:
        status = segmentBatch(sys.argv[1:])
    except SystemExit as stop:
        status = int(stop.code or 0)
    except Exception:
        traceback.print_exc()
    finally:
        slicer.util.exit(status)  # Without this Slicer would keep running.
