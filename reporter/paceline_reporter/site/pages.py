"""Every file of the site."""

import re
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import jinja2

import paceline_templates
from paceline_collectors.errors import InputError
from paceline_collectors.patterns import printable
from paceline_collectors.system import forks

from .. import quantities
from ..findings import causes, caveats
from ..findings.comparison import Comparison
from ..findings.judging import Findings
from ..history.commits import Ref, short
from . import commands, comparisons, differences, runtime, summaries, workload_views
from .data import Families, TrackData, track_name
from .lists import PRESSING, Lists
from .outlook import Outlook
from .output import SIGNATURE
from .scripts import Data, File, compressed_script, inert_json, script

_TEMPLATES = Path(paceline_templates.__file__).parent
# By name: the sources that are put before its own, so that a page asks for few files.
_ASSETS = {
    "style.css": [],
    "icon.svg": [],
    "site.js": ["encodings.js"],
    "stub.js": ["encodings.js"],
    "listing.js": [],
    "commits.js": ["revisions.js", "differences.js"],
    "comparison.js": ["chart.js", "flame.js"],
    "workload.js": ["chart.js"],
    "series.js": [
        *("chart.js", "timeline.js", "heights.js", "history.js"),
        *("gestures.js", "readout.js", "overlays.js"),
    ],
}
# With more series, a site compresses its data and bundles their pages. Each takes 4 kB otherwise.
_LARGE = 5000
# The first digits of its id name a series' bundle, so that its stub never changes.
_BUNDLE_DIGITS = 2
# Macros that thousands of pages call with the same commits or finding.
_REPEATED = {"sha", "tagged", "commit_line", "blame", "problems"}


@dataclass(frozen=True)
class Options:
    title: str
    now: datetime
    cache: Path
    # The user's folder, whose files stand in for ours of the same name.
    templates: Path | None
    # The files of the site that this one replaces.
    earlier: set[str]
    # Where it is served, ending in a slash; empty if that is not known.
    address: str
    refs: dict[str, Ref]


class _Environment(jinja2.Environment):
    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Jinja's own view of them is copied for each page, which takes a sixth of its time."""
        return {**self.globals, **(d or {})}


def _environment(options: Options) -> jinja2.Environment:
    own = jinja2.FileSystemLoader(_TEMPLATES)
    loaders = [jinja2.FileSystemLoader(options.templates)] if options.templates else []
    environment = _Environment(
        loader=jinja2.ChoiceLoader([*loaders, own, jinja2.PrefixLoader({"paceline": own})]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=runtime.CompiledTemplates(options.cache),
    )
    for function in (
        quantities.quantity,
        quantities.percent,
        quantities.counted,
        quantities.number,
        quantities.day,
        summaries.tone,
        comparisons.tone_of,
        short,
    ):
        environment.filters[function.__name__] = function
    environment.filters["grouped"] = "{:,}".format
    environment.filters["days_ago"] = lambda date: (options.now - date).days
    environment.globals |= {"title": options.title, "causes": causes, "caveats": caveats}
    return environment


def _asset(templates: jinja2.Environment, name: str) -> str:
    assert templates.loader
    return "\n".join(templates.loader.get_source(templates, p)[0] for p in (*_ASSETS[name], name))


def single_file(comparison: Comparison, repository: str, options: Options) -> bytes:
    """A comparison's page, with all that it needs."""
    templates = _environment(options)
    made = (make(options.cache).decode() for make in (runtime.vega, runtime.chart_specs))
    scripts = [_asset(templates, "site.js"), *made, _asset(templates, "comparison.js")]
    inline = {
        "style": _asset(templates, "style.css"),
        # Either would end the element, or hide its end.
        "scripts": [re.sub(r"<(?=/script|!--)", r"\\x3c", each, flags=re.I) for each in scripts],
    }
    page = comparisons.Page(comparison, repository)
    template = templates.get_template("comparison.html")
    return template.render(page=page, inline=inline, repository=repository, root="").encode()


def render(findings: Findings, options: Options) -> Iterator[File]:
    try:
        yield from _Site(findings, options).files()
    except jinja2.TemplateError as error:
        place = (
            f" {error.name}, line {error.lineno}"
            if isinstance(error, jinja2.TemplateSyntaxError)
            else ""
        )
        raise InputError(f"template{place}: {error}") from None


class _Site:
    def __init__(self, findings: Findings, options: Options) -> None:
        self._findings, self._options = findings, options
        self._summary = summaries.summarise(findings)
        self._outlook = Outlook(findings, self._summary, options.now)
        self._finding_of = {c: finding for finding in findings.items for c in finding.changes}
        self._views = workload_views.views(self._outlook.cases)
        self._view_of = {entry.series: view for view in self._views for entry in view.entries}
        self._comparisons = comparisons.pages(findings.history.paired, findings.history.log.url)
        self._page_of = {id(r.pair): p for p in self._comparisons for r in p.comparison.series}
        self._templates = _environment(options)
        self._templates.globals |= {
            "address": options.address,
            "findings": findings,
            "repository": findings.history.log.url,
            "summary": self._summary,
            "outlook": self._outlook,
            "finding_of": self._finding_of,
            "view_of": self._view_of,
            "several_machines": len(findings.history.last_seen) > 1,
            "page_of": lambda pair: self._page_of.get(id(pair)),
            "commands": commands,
            "PRESSING": PRESSING,
            "MEANINGS": summaries.MEANINGS,
        }
        self._is_large, self._families = (
            len(self._summary) > _LARGE,
            Families(self._summary.values()),
        )
        macros = self._templates.get_template("macros.html").module
        for name in _REPEATED & vars(macros).keys():
            setattr(macros, name, cache(getattr(macros, name)))
        self._lists = Lists(self._templates.get_template("rows.html").module)

    def files(self) -> Iterator[File]:
        yield ".nojekyll", b""
        parts: list[Iterator[File]] = [
            *(self._findings_pages(), self._overview(), self._two_commits(), self._workloads()),
            *(self._scripts(self._families.data()), *self._series_parts()),
        ]
        if self._is_large:
            yield from chain.from_iterable(forks.in_forks([partial(list, part) for part in parts]))
        else:
            yield from chain.from_iterable(parts)
        yield from self._assets()

    def _overview(self) -> Iterator[File]:
        yield self._page("feed.xml", "feed.xml")
        yield self._page("badge.svg", "badge.svg")
        yield "findings.json", inert_json(self._findings.as_json())
        listing = self._lists.series(self._outlook.cases, self._finding_of)
        yield from self._scripts(listing.data())
        path, overview = self._page("index.html", "overview.html", listing=listing)
        yield path, overview + SIGNATURE

    def _page(self, path: str, template: str, **values: Any) -> File:
        text = self._templates.get_template(template).render(root="../" * path.count("/"), **values)
        return path, (printable(text, "") if path.endswith(".xml") else text).encode()

    def _scripts(self, data: Iterable[Data]) -> Iterator[File]:
        """For data that a night rewrites, or leaves as it is."""
        return map(compressed_script if self._is_large else script, data)

    def _assets(self) -> Iterator[File]:
        for name in _ASSETS:
            yield f"assets/{name}", _asset(self._templates, name).encode()
        if self._summary or self._comparisons:
            yield "assets/vega.js", runtime.vega(self._options.cache)
            yield "assets/specs.js", runtime.chart_specs(self._options.cache)

    def _series_parts(self) -> Iterator[Iterator[File]]:
        """Their numbers only grow at their end. Git stores that as a few bytes, so they are not
        compressed."""
        for track in self._findings.history.tracks:
            data, name = TrackData(track, self._finding_of), track_name(track)
            yield map(script, [data.head()])
            ordered = sorted(track.series, key=lambda series: series.id)
            for start, some in groupby(ordered, lambda series: series.id[:_BUNDLE_DIGITS]):
                entries = [self._summary[series] for series in some]
                pages = self._series_pages(entries, name, f"{name}-pages-{start}")
                yield chain(map(script, data.series(entries)), pages)

    def _series_pages(
        self, entries: list[summaries.Summary], track: str, bundle: str
    ) -> Iterator[File]:
        pages = {
            entry.series.id: self._templates.get_template("series.html").render(
                root="../",
                entry=entry,
                track=track,
                family=self._families.names.get(entry.workload.name, ""),
                view=self._view_of.get(entry.series.parent or entry.series),
            )
            for entry in entries
        }
        if self._is_large:
            yield from self._scripts([Data(bundle, pages)])
            stub = self._templates.get_template("stub.html").render(bundle=bundle)
            pages = dict.fromkeys(pages, stub)
        yield from ((f"series/{key}.html", page.encode()) for key, page in pages.items())

    def _findings_pages(self) -> Iterator[File]:
        items = self._findings.items
        for finding in items:
            listing = self._lists.changes(finding)
            yield from self._scripts(listing.data())
            yield self._page(finding.page, "finding.html", finding=finding, listing=listing)
        # Feeds and issues link to findings, so one that is gone leaves a page that says so.
        for path in sorted(self._options.earlier - {finding.page for finding in items}):
            if re.fullmatch(r"findings/\w+\.html", path):
                yield self._page(path, "revised.html")
        listing = self._lists.findings(self._outlook.newest)
        yield from self._scripts(listing.data())
        yield self._page("findings.html", "findings.html", listing=listing)

    def _workloads(self) -> Iterator[File]:
        paired = comparisons.of_settings(self._comparisons)
        for view in self._views:
            path, own = f"workloads/{view.id}.html", paired.get(view.name, [])
            yield self._page(path, "workload.html", view=view, paired=own)
        listing = self._lists.workloads(self._views)
        yield from self._scripts(listing.data())
        yield self._page("workloads.html", "workloads.html", listing=listing)

    def _two_commits(self) -> Iterator[File]:
        findings = self._findings
        tracks = list(map(track_name, findings.history.tracks))
        if tracks:
            yield from self._scripts(
                differences.data(findings, self._summary, self._finding_of, self._options.refs)
            )
        pair = differences.opening_pair(findings) if tracks else None
        pages = self._comparisons
        yield self._page("commits.html", "commits.html", tracks=tracks, pair=pair, pages=pages)
        yield self._page("comparisons.html", "comparisons.html", pages=pages)
        for page in pages:
            yield self._page(page.path, "comparison.html", page=page)
