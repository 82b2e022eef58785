"""What all Altair charts share. Each holds a few hundred points at most."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from vocabframe.errors import require

BLUE, ORANGE, GREY = "#3b76d1", "#dd7a2c", "#a3acba"
WHOLE = {"tickCount": 4, "labelExpr": "datum.value % 1 ? '' : format(datum.value, ',')"}


def altair() -> Any:
    return require("altair", "notebook")


def bars() -> Any:
    return altair().Chart().mark_bar(color=BLUE, cornerRadiusEnd=2)


def colours(name: str, of: Mapping[str, str]) -> Any:
    scale = {"domain": list(of), "range": list(of.values())}
    return altair().Color(f"{name}:N", scale=scale, legend={"orient": "bottom", "title": None})


def tip(name: str, format: str = ",") -> Any:
    return altair().Tooltip(f"{name}:Q", format=format)


def finished(chart: Any, rows: pl.DataFrame, title: str) -> Any:
    data = altair().InlineData(values=rows.to_dicts())
    return chart.properties(data=data, title=title, width=480, height=230)
