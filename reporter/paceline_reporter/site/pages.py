"""Every file of the site."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import jinja2

import paceline_templates
from paceline_collectors.errors import InputError
from paceline_collectors.patterns import printable

from .. import quantities
from ..findings import caveats
from ..findings.comparison import operator_share
from ..findings.judging import Findings
from . import runtime, summaries, workload_views
from .data import TrackData, inert_json
from .output import SIGNATURE

_TEMPLATES = Path(paceline_templates.__file__).parent
_ASSETS = ("style.css", "icon.svg", "site.js", "chart.js", "series.js", "commits.js", "workload.js")
# A machine that measures nightly, or weekly, has then missed its turn.
_QUIET_AFTER = timedelta(days=7)


@dataclass(frozen=True)
class Options:
    title: str
    now: datetime
    cache: Path
    # The user's folder, whose files stand in for ours of the same name.
    templates: Path | None
    # The files of the site that this one replaces.
    earlier: set[str]


def _environment(options: Options) -> jinja2.Environment:
    own = jinja2.FileSystemLoader(_TEMPLATES)
    loaders = [jinja2.FileSystemLoader(options.templates)] if options.templates else []
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*loaders, own, jinja2.PrefixLoader({"paceline": own})]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=runtime.template_cache(options.cache),
    )
    for function in (
        quantities.quantity,
        quantities.percent,
        quantities.counted,
        quantities.number,
        shlex.quote,
    ):
        environment.filters[function.__name__] = function
    environment.filters["day"] = lambda date: date.date().isoformat()
    environment.filters["days_ago"] = lambda date: (options.now - date).days
    return environment


def render(findings: Findings, options: Options) -> Iterator[tuple[str, bytes]]:
    try:
        yield from _files(findings, options, _environment(options))
    except jinja2.TemplateError as error:
        place = (
            f" {error.name}, line {error.lineno}"
            if isinstance(error, jinja2.TemplateSyntaxError)
            else ""
        )
        raise InputError(f"template{place}: {error}") from None


def _files(
    findings: Findings, options: Options, templates: jinja2.Environment
) -> Iterator[tuple[str, bytes]]:
    history, summary = findings.history, summaries.summarise(findings)
    cases = [entry for series, entry in summary.items() if not series.parent]
    views = workload_views.views(cases)
    templates.globals |= {
        "title": options.title,
        "findings": findings,
        "repository": history.log.url,
        "summary": summary,
        "cases": cases,
        "views": views,
        "finding_of": {change: finding for finding in findings.items for change in finding.changes},
        "several_machines": len(history.last_seen) > 1,
        "operator_share": operator_share,
        "caveats": caveats,
    }

    def page(path: str, template: str, **values: Any) -> tuple[str, bytes]:
        text = templates.get_template(template).render(root="../" * path.count("/"), **values)
        return path, (printable(text, "") if path.endswith(".xml") else text).encode()

    yield ".nojekyll", b""
    assert templates.loader
    for name in _ASSETS:
        yield f"assets/{name}", templates.loader.get_source(templates, name)[0].encode()
    if summary:
        yield "assets/vega.js", runtime.vega(options.cache)
        yield "assets/specs.js", runtime.chart_specs(options.cache)
    tracks = [
        TrackData(track, [summary[series] for series in track.series], findings.thresholds)
        for track in history.tracks
    ]
    for data in tracks:
        yield from data.files()
    namesakes = defaultdict(list)
    for series in summary:
        namesakes[series.name, series.unit].append(series)
    view_of = {entry.series: view for view in views for entry in view.entries}
    for series, entry in summary.items():
        others = [other for other in namesakes[series.name, series.unit] if other is not series]
        yield page(
            f"series/{series.id}.html",
            "series.html",
            entry=entry,
            others=others,
            view=view_of.get(series.parent or series),
        )
    for finding in findings.items:
        yield page(finding.page, "finding.html", finding=finding)
    # Feeds and issues link to findings, so one that is gone leaves a page that says so.
    for path in sorted(options.earlier - {finding.page for finding in findings.items}):
        if re.fullmatch(r"findings/\w+\.html", path):
            yield page(path, "revised.html")
    for view in views:
        yield page(f"workloads/{view.id}.html", "workload.html", view=view)
    shown = [finding for finding in findings.items if finding.worst.state != "cleared"]
    newest = sorted(shown, key=lambda finding: finding.worst.commit.date.timestamp(), reverse=True)
    last = max(history.last_seen.values(), default=options.now)
    yield page("findings.html", "findings.html", newest=newest)
    yield page("workloads.html", "workloads.html")
    yield page("commits.html", "commits.html", tracks=[data.name for data in tracks])
    yield page("feed.xml", "feed.xml", newest=newest, last=last)
    yield page("badge.svg", "badge.svg")
    yield "findings.json", inert_json(findings.as_json())
    quiet = {
        name: seen for name, seen in history.last_seen.items() if options.now - seen > _QUIET_AFTER
    }
    yield "index.html", page("index.html", "overview.html", quiet=quiet, last=last)[1] + SIGNATURE
