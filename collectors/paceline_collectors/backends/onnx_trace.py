"""Switches ONNX Runtime's profiler on, also in sessions that a workload makes for itself."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any


def trace_sessions() -> Callable[[], list[dict[str, Any]]]:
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

    def events() -> list[dict[str, Any]]:
        onnxruntime.InferenceSession.__init__ = create
        with folder:
            return [e for s in sessions for e in json.loads(Path(s.end_profiling()).read_text())]

    onnxruntime.InferenceSession.__init__ = profiled
    return events
