"""Every file of the site."""

from collections.abc import Iterator
from pathlib import Path

import jinja2

from ..findings import Findings
from . import runtime

_TEMPLATES = Path(__file__).parents[2] / "site_templates"


def render(findings: Findings, title: str, cache: Path) -> Iterator[tuple[str, bytes]]:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True)
    yield "assets/vega.js", runtime.vega(cache)
    yield "assets/charts.js", runtime.chart_specs(cache)
    for track in findings.history.tracks:
        for column, series in enumerate(track.series):
            points = [
                {"commit": track.commits[row].short, "value": track.value[row, column]}
                for row in track.rows(column)
            ]
            page = templates.get_template("series.html").render(
                series=series, points=points, apart=track.commits[track.on_line :]
            )
            yield f"series/{series.id}.html", page.encode()
    page = templates.get_template("overview.html").render(findings=findings, title=title)
    yield "index.html", page.encode()
