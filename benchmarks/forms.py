"""Does a real scan give the same segmentation in every form that it may be stored in?"""

import argparse
from pathlib import Path

from FourierSSMLib import load
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.landmarks import read_landmarks
from FourierSSMLib.files.scans import read_scan
from Testing.scan_forms import agreements

from .common import output_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("cases", type=Path, help="a case table")
    parser.add_argument("--count", type=int, default=1, help="how many of its cases to try")
    parser.add_argument("--no-clicks", action="store_true", help="leave the table's landmarks out")
    arguments = parser.parse_args()
    model, found = load(arguments.model), []
    for case in read_cases(arguments.cases)[: arguments.count]:
        clicks = read_landmarks(case.landmarks) if case.landmarks and not arguments.no_clicks else None
        found.append(agreements(model, read_scan(case.images[0]), clicks, output_folder("forms")))
    print("Lowest Dice with the clean form, over all cases and structures")
    for form in found[0]:
        print(f"{form:22} {min(case[form] for case in found):.4f}")


if __name__ == "__main__":
    main()
