"""Each kind of chart, built once. The pages feed them their data, units and colours."""

from typing import Any

import altair as alt

# Stand-ins that a page replaces with the colours of its theme.
ACCENT, INK, MUTED, BAD, GOOD = "$accent", "$ink", "$muted", "$bad", "$good"
_BELOW = alt.Legend(orient="bottom", direction="vertical")


def _of(name: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(name))


def _history() -> Any:
    x = alt.X(
        "x:Q",
        title=None,
        scale=alt.Scale(zero=False, nice=False, padding=14),
        axis=alt.Axis(grid=False),
    )
    y = alt.Y("value:Q", title="$unit", scale=alt.Scale(zero=False, padding=16))
    tooltip = alt.Tooltip("tip:N")
    spread = _of("points").mark_area(color=ACCENT, opacity=0.14, clip=True)
    trace = _of("points").mark_line(color=ACCENT, strokeWidth=1, opacity=0.45, clip=True)
    dots = _of("points").mark_circle(color=ACCENT, opacity=0.9, clip=True, cursor="pointer")
    level = _of("levels").mark_line(color=INK, strokeWidth=1.75, clip=True)
    apart = _of("apart").mark_point(color=MUTED, shape="diamond", size=70, clip=True)
    others = _of("others").mark_line(
        strokeWidth=1.25, clip=True, point=alt.OverlayMarkDef(size=14, clip=True)
    )
    by_machine = alt.Color("machine:N", title=None, legend=_BELOW)
    notes = _of("notes").encode(x, tooltip=tooltip)
    changes = _of("changes").encode(x, tooltip=tooltip)
    tone = alt.condition("datum.worse", alt.value(BAD), alt.value(GOOD))
    return (
        alt.layer(
            spread.encode(x, alt.Y("low:Q", title="$unit"), alt.Y2("high:Q")),
            notes.mark_rule(color=MUTED, strokeDash=[2, 3], clip=True),
            notes.mark_text(
                color=MUTED, align="left", dx=4, dy=-4, baseline="bottom", limit=110, clip=True
            ).encode(text="label:N", y=alt.value(alt.expr("height"))),
            changes.mark_rule(strokeWidth=1.5, strokeDash=[5, 3], clip=True).encode(color=tone),
            changes.mark_text(
                align="right", dx=-5, baseline="top", fontWeight=600, clip=True
            ).encode(text="label:N", y=alt.value(2), color=tone),
            trace.encode(x, y),
            others.encode(x, y, by_machine, tooltip=tooltip),
            level.encode(x, y, order="order:Q"),
            apart.encode(x, y, tooltip=tooltip),
            dots.encode(x, y, size=alt.Size("size:Q", scale=None), tooltip=tooltip).add_params(
                alt.selection_interval(name="zoom", bind="scales", encodings=["x"])
            ),
        )
        .add_params(alt.param(name="commits", value="$commits"))
        .properties(width="container", height=340)
    )


def _samples() -> Any:
    base = _of("samples").encode(alt.Y("side:N", title=None, sort=None))
    value = alt.X("value:Q", title="$unit", scale=alt.Scale(zero=False, padding=16))
    dots = base.mark_circle(color=ACCENT, opacity=0.55, size=42).encode(
        value, yOffset=alt.YOffset("jitter:Q", scale=alt.Scale(domain=[-0.5, 1.5]))
    )
    middle = base.mark_tick(color=INK, thickness=2, size=34, opacity=1)
    return alt.layer(dots, middle.encode(alt.X("median(value):Q", title="$unit"))).properties(
        width="container", height=150
    )


def _variants() -> alt.Color:
    return alt.Color("variant:N", title=None, sort=None, legend=_BELOW)


def _scaling() -> Any:
    lines = _of("values").mark_line(point=alt.OverlayMarkDef(size=60, filled=True))
    return lines.encode(
        alt.X("x:Q", title="$parameter", scale=alt.Scale(nice=False, zero=False, padding=14)),
        alt.Y("value:Q", title="$unit"),
        _variants(),
        shape=alt.Shape("variant:N", title=None, sort=None, legend=_BELOW),
        tooltip="tip:N",
    ).properties(width="container", height=360)


def _bars() -> Any:
    return (
        _of("values")
        .mark_bar(cornerRadiusEnd=2)
        .encode(
            alt.X("value:Q", title="$unit"),
            alt.Y("row:N", title=None, sort=None),
            _variants(),
            yOffset=alt.YOffset("variant:N", sort=None),
            tooltip="tip:N",
        )
        .properties(width="container", height=alt.Step(12))
    )


def specifications() -> dict[str, Any]:
    charts: dict[str, Any] = {
        "history": _history(),
        "samples": _samples(),
        "scaling": _scaling(),
        "bars": _bars(),
    }
    return {name: chart.to_dict() for name, chart in charts.items()}
