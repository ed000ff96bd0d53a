"""Each kind of chart, built once. The pages feed them their data."""

from typing import Any

import altair as alt


def specifications() -> dict[str, Any]:
    history = alt.Chart(alt.NamedData("points"), width="container").mark_line(point=True)
    encoded = history.encode(
        alt.X("commit:N", sort=None),
        alt.Y("value:Q", scale=alt.Scale(zero=False)),
        tooltip=["commit:N", "value:Q"],
    )
    return {"history": encoded.to_dict()}
