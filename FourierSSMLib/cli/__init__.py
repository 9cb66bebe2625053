"""The command line. Each command is a module with `add_arguments` and `run`, and imports the library inside `run`."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..core.errors import InputError
from .terminal import PROGRESS_STYLES, reporting

COMMANDS = {
    "demo": "try it on synthetic knees: build, segment, score and draw",
    "build": "learn a model from one or more labelled cases, and any unlabelled scans",
    "suggest": "name the scans to label next, and write a draft of each",
    "segment": "segment one scan, or every scan of a table or folder",
    "accept": "record that you have checked results, and that they are right",
    "evaluate": "cross-validate, to see how well your cases would train a model",
    "analyze": "measure a cohort, compare its groups and write a report",
    "complete": "restore the missing part of a shape",
    "sample": "draw new shapes from a model",
    "info": "describe a model",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    words = sys.argv[1:] if argv is None else [str(word) for word in argv]
    arguments = _parser(words[:1]).parse_args(words)
    atexit.register(gc.freeze)  # searching the libraries for garbage on the way out takes a fifth of a second
    # Raising, where the default would end the process at once, lets temporary files and workers be cleaned up.
    usual_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with reporting(arguments.progress) as progress:
            return arguments.run(arguments, progress)
    except InputError as error:
        problem = str(error)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Without this, Python's last flush would complain too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        problem = "not enough memory"
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
    for line in problem.splitlines():
        print(f"error: {line}", file=sys.stderr)
    return 1


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fourierssm",
        description="Learn a shape model from a few labelled scans; segment, measure and compare new ones.",
        epilog="Start with `fourierssm demo`. `fourierssm COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name in chosen:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            command.add_argument(
                "--progress",
                choices=PROGRESS_STYLES,
                default="bars",
                help="bars on a terminal (the default), JSON lines on standard output, or none",
            )
    return parser
