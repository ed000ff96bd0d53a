"""The command line. A command's module loads only when it runs, so that `--help` is instant."""

import ctypes
import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from paceline import __version__
from paceline.collectors.errors import InputError, OperationError
from paceline.messages import say

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _tune_for_bulk_data() -> None:
    # Results are millions of objects with no cycles; collecting at the usual rate doubles the time.
    gc.set_threshold(200_000)
    # glibc would hand every large array back to the kernel, and fault the next one in again.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**27)


def _call(command: str, **arguments: Any) -> None:
    # Cron and CI stop jobs with these; they should clean up as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    _tune_for_bulk_data()
    try:
        code = importlib.import_module(f"paceline.commands.{command}").main(**arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `paceline export | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 128 + signal.SIGPIPE
    except (InputError, UnicodeError, OperationError, OSError) as error:
        say(f"Error: {error}")
        code = 2 if isinstance(error, InputError | UnicodeError) else 3
    except KeyboardInterrupt:
        say("Interrupted. Finished cases are saved.")
        code = 128 + signal.SIGINT
    except Exception:  # Python's own exit code, 1, would read as a regression
        traceback.print_exc()
        code = 3
    gc.freeze()  # nor need they be walked at exit
    sys.exit(code)


_FOLDER = click.Path(file_okay=False, path_type=Path)
_workloads = click.argument("workloads", nargs=-1, metavar="[WORKLOAD]...")
_device = click.option(
    "--device", "devices", multiple=True, metavar="D", help="Repeatable. Default: all that work."
)
_quick = click.option("--quick", is_flag=True, help="Small shapes and few samples.")
_machine = click.option(
    "--machine", default="", metavar="LABEL", help="A label for this machine. It is published."
)
_shard = click.option("--shard", metavar="I/N", help="Measure the I-th of N shares of the cases.")
_remote = click.option("--remote", help="Default: origin.")
_branch = click.option("--branch", help="Default: gh-pages.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="paceline")
def main() -> None:
    """Find the commit that made an ML workload slower.

    \b
    Exit codes: 0 fine; 1 a regression; 2 bad usage or input;
    3 a measurement, build or push failed; 4 no clean verdict.
    """


@main.command()
@_workloads
@click.option("--commits", metavar="RANGE", help="A..B along the first parent, or one commit.")
@_device
@_quick
@_machine
@_shard
@click.option("--cluster", metavar="ADDRESS", help="Measure on this Dask scheduler's workers.")
def run(**arguments: Any) -> None:
    """Measure HEAD, or a range of commits, into results/.

    A WORKLOAD is a file, a built-in (embedding, cnn, audio, llm), or a name or pattern among the
    configured workloads. A range skips what is already measured.
    """
    _call("run", **arguments)


@main.command()
@click.option("--out", type=_FOLDER, help="Default: site.")
@click.option("--serve", is_flag=True, help="Then preview it on 127.0.0.1.")
def report(**arguments: Any) -> None:
    """Render the site."""
    _call("report", **arguments)


@main.command()
@_json
def check(**arguments: Any) -> None:
    """List the changes in the history."""
    _call("check", **arguments)


_picked = click.option(
    "--workload", "workloads", multiple=True, metavar="W", help="Repeatable. As for `run`."
)
_budget = click.option(
    "--budget",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="SECONDS",
    help="Time to spend.",
)


def _paired_options(command: Callable[..., None]) -> Callable[..., None]:
    return _picked(_device(_quick(_machine(_budget(_json(command))))))


@main.command()
@click.argument("base", required=False)
@click.argument("head", required=False)
@_paired_options
@click.option("--save", type=_FOLDER, help="Store the comparison here, not in results/.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
def compare(**arguments: Any) -> None:
    """Measure two commits against each other, now.

    HEAD defaults to the working tree, with its uncommitted edits. A branch as BASE means the merge
    base; in a pull request's job BASE may be left out.
    Undecided cases are measured for 300 seconds, or --budget.
    """
    _call("compare", **arguments)


@main.command()
@click.argument("good", required=False)
@click.argument("bad", required=False)
@_paired_options
def bisect(**arguments: Any) -> None:
    """Find the commit between GOOD and BAD that did it.

    In their place, give a finding's id from `check`, or nothing for the only open one. --budget is
    per comparison.
    """
    _call("bisect", **arguments)


@main.command()
@click.argument("targets", nargs=-1, metavar="[FINDING]...")
@click.option("--reason", "-m", required=True, help="Why it is intended.")
@click.option("--before", metavar="COMMIT", help="Accept every regression before this commit.")
@click.option(
    "--size", type=click.FloatRange(0, 1e9), metavar="PERCENT", help="For a pull request."
)
def accept(**arguments: Any) -> None:
    """Record that a regression is intended.

    A FINDING is its id from `check`, a commit, or a series' name or pattern. With none: the last
    comparison of HEAD, else the only open regression. With --size, name the series that the
    commit which brings the file may slow by that much.
    """
    _call("accept", **arguments)


@main.command("import")
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH..."
)
@click.option("--commit", default="", metavar="SHA", help="Default: the file's, else HEAD.")
@_machine
@click.option("--better", multiple=True, metavar="[PATTERN=]lower|higher", help="The direction.")
@click.option("--unit", multiple=True, metavar="[PATTERN=]UNIT", help="Where the file has none.")
@click.option("--column", "columns", multiple=True, help="A CSV column, or a counter, to track.")
@click.option("--suite", default="", help="A prefix for the series' names.")
def import_(**arguments: Any) -> None:
    """Import other tools' results.

    Reads asv folders, CSV, github-action-benchmark, Google Benchmark, hyperfine, llama-bench and
    pytest-benchmark.
    """
    _call("import_", **arguments)


@main.command()
def export() -> None:
    """Print the history as CSV."""
    _call("export")


@main.command()
@_remote
@_branch
def publish(**arguments: Any) -> None:
    """Push results and site, merged with what is there."""
    _call("publish", **arguments)


@main.command()
@_device
@_quick
@_machine
@_budget
@_shard
@_remote
@_branch
@click.option("--issues", is_flag=True, help="Open a GitHub issue per new finding.")
def nightly(**arguments: Any) -> None:
    """Fetch, measure what is new, confirm, report and publish.

    Exits 1 only for a new regression. After an hour, or --budget, it starts on no more gaps.
    """
    _call("nightly", **arguments)


@main.command()
@click.option("--results", type=_FOLDER, help="The folder of `compare --save`.")
@click.option("--pull-request", type=click.IntRange(1), metavar="N", help="Default: the job's.")
def comment(**arguments: Any) -> None:
    """Post or update the pull request's comment."""
    _call("comment", **arguments)


@main.command()
@click.option(
    "--install", metavar="SOURCE", help="The URL or path that jobs install Paceline from."
)
def init(**arguments: Any) -> None:
    """Write a config and the GitHub workflows."""
    _call("init", **arguments)


@main.command("list")
@_quick
def list_(**arguments: Any) -> None:
    """Show the workloads, and the devices that work here."""
    _call("list", **arguments)


@main.command()
def clean() -> None:
    """Delete cached checkouts, environments and models."""
    _call("clean")
