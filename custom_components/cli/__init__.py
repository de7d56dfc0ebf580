"""The ``nodules`` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from .. import __version__
from ..errors import InputError
from . import compare, detect, evaluate, export, measure, prepare, propose, score, train, weak_labels, where

DESCRIPTION = "Find and measure lung nodules in chest CT. For research only; this is not a medical device."
COMMANDS = {
    "detect": detect,
    "measure": measure,
    "score": score,
    "compare": compare,
    "prepare": prepare,
    "weak-labels": weak_labels,
    "train": train,
    "evaluate": evaluate,
    "propose": propose,
    "export": export,
    "where": where,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="nodules", description=DESCRIPTION, epilog=f"example: {detect.EXAMPLE}")
    parser.add_argument("--version", action="version", version=f"nodules {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"example:\n  {module.EXAMPLE}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    logging.getLogger(__name__.partition(".")[0]).setLevel(logging.INFO)
    logging.getLogger("ignite").setLevel(logging.CRITICAL)  # It would repeat the error printed below.
    try:
        options.run(options)
    except KeyboardInterrupt:
        print("nodules: interrupted", file=sys.stderr)
        return 130
    except (InputError, OSError) as error:
        print(f"nodules: error: {error}", file=sys.stderr)
        return 1
    return 0


def run() -> int:
    """The installed command. Loading torch makes a million lasting objects, which the collector need not revisit."""
    gc.set_threshold(100_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin on the network's cores.
    status = main()
    if "triton" not in sys.modules:  # Training loads it, and at exit it would list its frozen objects as leaks.
        gc.freeze()
    return status
