"""Answers the harness's requests."""

import faulthandler
import json
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from ..backends import UnavailableError
from ..errors import InputError
from . import protocol
from .loading import InapplicableError
from .protocol import Outcome, Request, Settings
from .session import Session

# The innermost frames say where it went wrong.
_FRAMES = 5


def _explain(error: BaseException) -> str:
    """The error first, then the frames outside the worker."""
    own = (str(Path(__file__).parent), "<frozen")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(own)
    ]
    cause = "out of memory: " if "MemoryError" in type(error).__name__ else ""
    where = [f"  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames[-_FRAMES:]]
    return "\n".join(
        [
            f"{cause}{type(error).__name__}: {error}".rstrip(": "),
            *where,
            *getattr(error, "__notes__", ()),
        ]
    )


def _reply(request: Request[object], session: Session) -> tuple[Outcome, object]:
    try:
        return Outcome.OK, request.answer(session)
    except InputError as error:
        is_listing = isinstance(request, protocol.ListCases)
        return Outcome.BAD_INPUT if is_listing else Outcome.FAILED, str(error)
    except UnavailableError as error:
        return Outcome.UNAVAILABLE, str(error)
    except InapplicableError as error:
        return Outcome.INAPPLICABLE, str(error)
    except (Exception, SystemExit) as error:
        return Outcome.FAILED, _explain(error)


def enter(settings: Settings) -> None:
    """Become a process of the snapshot."""
    os.chdir(settings.folder)
    os.environ.update(settings.variables)
    sys.executable = settings.python
    redirect = settings.redirect
    redirect.enter()
    beside = [str(Path(file).parent) for file, _ in settings.files.values()]
    first = filter(None, [redirect.installed, *redirect.roots])
    sys.path[:] = dict.fromkeys([*first, *sys.path, *beside])


def serve() -> None:
    # Workloads may print and read; the requests get pipes of their own.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    with suppress(OSError):  # when memory runs out, the kernel should pick the worker
        Path("/proc/self/oom_score_adj").write_text("1000")
    settings: Settings = protocol.read(requests)
    enter(settings)
    session = Session(settings)
    while requests.peek(1):
        request = protocol.read(requests)
        outcome, value = _reply(request, session)
        if isinstance(request, protocol.Start | protocol.Finish):
            settings.redirect.report()
        print(json.dumps([outcome, value], default=vars), file=replies, flush=True)
