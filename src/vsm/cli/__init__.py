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
from vsm.cli import arguments as _arguments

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
    for run in sorted(_arguments.COMMANDS, key=lambda run: run.__name__):
        _arguments.add_command(commands, run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status.

    Examples
    --------
    >>> main(["info", "missing.vsm"])
    1
    """
    arguments = _parser().parse_args(argv)
    _arguments.fill_in_defaults(arguments)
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
            _report(_memory_advice(arguments))
        elif isinstance(error, _MISTAKES):
            _report(_message(error))
        else:
            raise
        return 1
    return 0


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, RuntimeError | ImportError):
        return any(sign in str(error) for sign in _NO_ROOM)
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def _memory_advice(arguments: argparse.Namespace) -> str:
    if "memory" not in arguments:
        return "out of memory; this command has no --memory, so give it less input or more memory"
    if arguments.memory:
        return f"out of memory, even with --memory {arguments.memory}; try a lower one"
    return "out of memory; with --memory SIZE, such as 2GB, this command works in scratch files"


def _message(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, KeyError):
        return str(error.args[0])
    return str(error)


def _report(message: str) -> None:
    print(f"vsm: {printable(message)}", file=sys.stderr)
