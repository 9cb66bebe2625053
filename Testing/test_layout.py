"""The library's imports point one way, and its generic code names no anatomy."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import FourierSSMLib
from FourierSSMLib.anatomy import ANATOMIES

LIBRARY = Path(FourierSSMLib.__file__).parent
ROWS = [
    {"geometry", "core"},
    {"shapes"},
    {"correspondence", "files"},
    {"anatomy", "synthetic"},
    {"search"},
    {"model"},
    {"workflows"},
    {"cli"},
]
FILES = {
    ".".join(path.relative_to(LIBRARY.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in LIBRARY.glob("*/**/*.py")
}


def imports_of(path):
    """Those inside functions and for the type checker too."""
    package, found = ".".join(path.relative_to(LIBRARY.parent).parts[:-1]), set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            found |= {f"{module}.{one.name}" if f"{module}.{one.name}" in FILES else module for one in node.names}
        elif isinstance(node, ast.Import):
            found |= {one.name for one in node.names}
    return found


IMPORTS = {module: imports_of(path) & FILES.keys() for module, path in FILES.items()}


def test_each_package_imports_only_from_the_rows_below_it():
    row = {package: number for number, packages in enumerate(ROWS) for package in packages}
    pairs = {(module.split(".")[1], other.split(".")[1]) for module, others in IMPORTS.items() for other in others}
    assert {module.split(".")[1] for module in FILES} == row.keys()
    assert not {(ours, theirs) for ours, theirs in pairs if ours != theirs and row[theirs] >= row[ours]}


def test_no_file_imports_itself_by_any_way_round():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(FILES)


def test_only_an_anatomy_s_own_package_imports_it_or_holds_its_name():
    for name, kind in ANATOMIES.items():
        package = f"FourierSSMLib.anatomy.{kind.definition.partition(':')[0]}"
        # The table lists them, the demo and the starter are knees, and the made-up knee has a bone of that name.
        outside = {one for one in FILES if not one.startswith(package)} - {"FourierSSMLib.anatomy"}
        assert not {one for one in outside if any(other.startswith(package) for other in IMPORTS[one])}
        assert {one for one in outside if f'"{name}"' in FILES[one].read_text("utf-8")} <= {
            "FourierSSMLib.workflows.demo",
            "FourierSSMLib.workflows.starter_knee",
            "FourierSSMLib.synthetic.knee",
        }


def test_the_documented_names_are_there():
    assert all(callable(getattr(FourierSSMLib, name)) for name in FourierSSMLib.__all__)
    assert {"build", "load", "segment_cases", "evaluate", "evaluate_shapes", "analyze", "complete"} <= set(
        FourierSSMLib.__all__
    )
