"""Sides that are settings: parameters, `device`, `runtime`, `threads` and `env:NAME`."""

import re
import shlex
import time
from dataclasses import dataclass, replace
from typing import Self

import msgspec

from paceline import comparing, sides
from paceline.messages import Bar, say
from paceline.workspace import Choice, Workspace
from paceline_collectors.builds.git import Git
from paceline_collectors.compare import schedule
from paceline_collectors.compare.budget import Budget
from paceline_collectors.compare.terms import Terms
from paceline_collectors.errors import InputError
from paceline_collectors.measure.sides import Both
from paceline_collectors.project import Project, Revision
from paceline_collectors.results.format import Case, Pair, Run
from paceline_collectors.results.privacy import without_secrets
from paceline_collectors.suites.kinds import is_model

_VARIABLE = "env:"
_SETTING = re.compile(rf"((?i:{_VARIABLE})[A-Za-z_]\w*|[A-Za-z_][\w.]*)=(?!=)(.*)", re.DOTALL)
# Seconds: the least that a later side gets, where earlier ones have run over.
_LEAST_BUDGET = 1.0


@dataclass(frozen=True)
class Spec:
    """A side as it is written."""

    # A revision, a release or a model file; empty for the working tree.
    subject: str
    settings: dict[str, str]

    @classmethod
    def of(cls, text: str, workspace: Workspace) -> Self:
        is_a_ref = "=" in text and workspace.repository and Git(workspace.repository).find(text)
        if is_a_ref or not any(map(_SETTING.fullmatch, text.split())):
            return cls(text, {})
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise InputError(f"the side {text!r}: {error}") from None
        subject, settings, key = [], dict[str, str](), ""
        for word in words:
            if found := _SETTING.fullmatch(word):
                key = re.sub(f"(?i)^{_VARIABLE}", _VARIABLE, found[1])
                if key in settings:
                    raise InputError(f"the side {text!r} sets {key} twice")
                settings[key] = found[2]
            elif key.startswith(_VARIABLE) and word.startswith("-"):  # as in env:CFLAGS=-O3 -g
                settings[key] += f" {word}"
            else:
                subject.append(word)
        return cls(" ".join(subject), settings)

    @property
    def title(self) -> str:
        """It is published."""
        subject = self.subject.rpartition("/")[2] if is_model(self.subject) else self.subject
        values = (f"{key}={without_secrets(value, key)}" for key, value in self.settings.items())
        return " ".join(filter(None, [subject, *values])) or "the working tree"

    def project(self, workspace: Workspace, choice: Choice, subjects: list[str]) -> Project:
        variables = {
            key.removeprefix(_VARIABLE): value
            for key, value in self.settings.items()
            if key.startswith(_VARIABLE)
        }
        given = {
            key: value for key, value in self.settings.items() if not key.startswith(_VARIABLE)
        }
        if odd := [key for key, value in given.items() if not value or "," in value]:
            raise InputError(f"a side gives {odd[0]} one value; write each as a side of its own")
        if not re.fullmatch(r"[1-9]\d{0,3}", threads := given.get("threads", "1")):
            raise InputError(f"threads is a whole number from 1, not {threads!r}")
        own = replace(
            choice,
            params=(*choice.params, *(f"{key}={value}" for key, value in given.items())),
            devices=(given["device"],) if "device" in given else choice.devices,
            threads=int(given.get("threads", choice.threads)),
        )
        project = sides.project_for(workspace, own, subjects)
        if project.build and not workspace.repository:
            raise InputError("`build` needs git, to tell sources from products: commit the sources")
        return replace(
            project, variables=project.variables | variables, runtime=given.get("runtime", "")
        )

    def revision(self, project: Project) -> Revision:
        found = sides.revision(project, self.subject) if self.subject else project.working_tree()
        return replace(found, title=self.title)


def compare(
    workspace: Workspace, choice: Choice, specs: list[Spec], bar: Bar, budget: Budget
) -> Run:
    """Each further side against the first, within one budget and one chance of a false alarm."""
    first, *others = specs
    if len({(each.subject, *sorted(each.settings.items())) for each in specs}) < len(specs) > 2:
        raise InputError("a side is given twice")
    keys = frozenset(key for each in specs for key in each.settings)
    planned = []
    for other in others:  # so that a mistake in the last shows before the first is measured
        subjects = [each.subject for each in (first, other) if each.subject]
        planned.append(
            Both(*(each.project(workspace, choice, subjects) for each in (first, other)))
        )
    runs, left = list[Run](), budget.seconds
    for other, projects in zip(others, planned, strict=True):
        say(f"Comparing {other.title} against {first.title}")
        terms = Terms(
            projects.head.thresholds, None, keys, first.subject == other.subject, len(others)
        )
        revisions = Both(first.revision(projects.base), other.revision(projects.head))
        share, began = max(_LEAST_BUDGET, left / (len(others) - len(runs))), time.monotonic()
        listener = comparing.listener(bar, f"Slower with {other.title}")
        runs.append(
            run := schedule.compare(
                projects, revisions, listener, replace(budget, seconds=share), terms
            )
        )
        left -= min(share, time.monotonic() - began)
        if run.paired and run.paired.was_interrupted:
            break
    whole = _joined(runs) if others[1:] else runs[0]
    assert whole.paired
    whole.paired.settings_at = (
        Git(workspace.root).find("HEAD") or "none" if workspace.repository else "none"
    )
    return whole


def _joined(runs: list[Run]) -> Run:
    last = runs[-1]
    assert last.paired
    whole = msgspec.structs.replace(last, commit=", ".join(run.commit for run in runs), setups=[])

    def moved(pair: Pair, run: Run) -> Pair:
        def case(old: Case) -> Case:
            return msgspec.structs.replace(old, setup=whole.setup_index(run.setup_of(old)))

        metrics = [moved(each, run) for each in pair.metrics]
        return msgspec.structs.replace(
            pair, base=case(pair.base), head=case(pair.head), metrics=metrics, side=run.commit
        )

    pairs = [moved(pair, run) for run in runs if run.paired for pair in run.paired.pairs]
    whole.paired = msgspec.structs.replace(last.paired, pairs=pairs)
    return whole
