"""The ``vsm`` command."""

import argparse
import errno
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import vsm
from vsm._support import tuning
from vsm._support.display import printable

# Importing a module registers its commands.
from vsm.cli import about, linguistics, options, query, search  # noqa: F401
from vsm.cli.arguments import COMMANDS, add_command, fill_in_defaults

__all__ = ["main"]

_MISTAKES = (ValueError, TypeError, KeyError, OSError, ImportError)
# How Python reports that there was no room for a thread's stack, or for a shared library.
_NO_ROOM = ("can't start new thread", "failed to map segment")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="vsm", description="Text to vectors by counting.", allow_abbrev=False)
    version = f"vsm {vsm.__version__} ({tuning.VECTOR_LEVELS[tuning.VECTOR_LEVEL]})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for run in sorted(COMMANDS, key=lambda run: run.__name__):
        add_command(commands, run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status.

    Examples
    --------
    >>> main(["info", "missing.vsm"])
    1
    """
    arguments = _parser().parse_args(argv)
    fill_in_defaults(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _report(f"warning: {message}")
            options.check_output(arguments)
            arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # A reader such as `head` has closed the pipe. Redirect the output, or Python would print
        # an error when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if _is_out_of_memory(error):
            advice = "set or lower --memory" if "memory" in arguments else "give it less input"
            _report(f"out of memory; {advice}")
        elif isinstance(error, OSError) and error.filename:
            _report(f"{error.filename}: {error.strerror}")
        elif isinstance(error, _MISTAKES):
            _report(error.args[0] if isinstance(error, KeyError) else error)
        else:
            raise
        return 1
    return 0


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, RuntimeError | ImportError):
        return any(sign in str(error) for sign in _NO_ROOM)
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def _report(message: object) -> None:
    print(f"vsm: {printable(message)}", file=sys.stderr)
