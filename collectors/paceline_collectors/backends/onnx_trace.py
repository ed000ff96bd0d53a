"""Switches ONNX Runtime's profiler on, also in sessions that a workload makes for itself."""

import json
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Event = dict[str, Any]


class HostOnlyError(Exception):
    """The backend times only the queueing of work, which says nothing about its kernels."""


@dataclass
class OnnxTrace:
    # Ends the trace.
    events: Callable[[], list[Event]]
    # If there is one, the kernels' times are only of the steps that ran within it.
    recording: Callable[[], AbstractContextManager[object]] = nullcontext


def trace_sessions() -> OnnxTrace:
    import onnxruntime

    folder, sessions = tempfile.TemporaryDirectory(), list[Any]()
    create = onnxruntime.InferenceSession.__init__

    # The parameters' names are ONNX Runtime's own.
    def profiled(
        session: Any, path_or_bytes: Any, sess_options: Any = None, *rest: Any, **named: Any
    ) -> None:
        options = sess_options or onnxruntime.SessionOptions()
        options.enable_profiling = True
        options.profile_file_prefix = f"{folder.name}/{len(sessions)}"
        create(session, path_or_bytes, options, *rest, **named)
        sessions.append(session)

    def events() -> list[Event]:
        """With their times in microseconds since 1970."""
        onnxruntime.InferenceSession.__init__ = create
        with folder:
            return [
                event | {"ts": event["ts"] + session.get_profiling_start_time_ns() // 1000}
                for session in sessions
                for event in json.loads(Path(session.end_profiling()).read_text())
            ]

    onnxruntime.InferenceSession.__init__ = profiled
    return OnnxTrace(events)
