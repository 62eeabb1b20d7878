"""The screen's charts, as Vega-Lite specifications: dose curves, and what remains of row and column effects."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenostream.report.figures import ZERO_LINE_GRID, Spec, layer, wrap
from phenostream.report.page import Chart

_MOST_CONTROLS = 200
_WIDTH = 300
_INK = "#1c2330"
_POINT_COLOURS = {"domain": ["toxic", "hit", "none"], "range": [_INK, "#d9541e", "#7d8797"]}
_RESPONSE_TITLES = {"distance": "Distance (controls = 1)", "cell_loss": "Share of cells lost"}
_DOSE_LABEL = "datum.index === 0 ? '0' : format(datum.value, inrange(datum.value, [1e-4, 1e5]) ? '.3~r' : '.3~g')"


def fold_name(column: str) -> str:
    """Put a `fold_` column of `wells.csv` in words: `fold_brightness_GFP` is "GFP brightness"."""
    measure = column.removeprefix("fold_")
    return re.sub(r"^(brightness|nuclear_ratio)_(.+)", r"\2 \1", measure).replace("_", " ")


def dose_charts(curves: pd.DataFrame, wells: pd.DataFrame) -> list[Chart]:
    """Chart each row of `curves.csv`, with a point for each of its wells and for its plates' negative controls.

    `wells` is `wells.csv` with a column `place`, which becomes the description of the well's point.
    """
    if curves.empty:
        return []
    ranked = wells[wells["rank"].notna()].sort_values("rank", kind="stable")
    is_hit = ranked["hit"].fillna(False).to_numpy(bool)
    is_toxic = ranked["toxic"].fillna(False).to_numpy(bool)
    is_negative = (ranked["control"] == "negative").to_numpy(bool)
    is_dosed = (ranked["dose"] > 0).to_numpy(bool) & (ranked["q_value"].notna().to_numpy() | is_toxic) & ~is_negative
    controls = np.flatnonzero(is_negative & ~ranked["left_out"].to_numpy(bool))

    plates = pd.factorize(ranked["Metadata_Plate"])[0]
    places = ranked["place"].to_numpy(object)
    doses = np.where(is_negative, 0, ranked["dose"].to_numpy(float))
    calls = np.select([is_toxic, is_hit], ["toxic", "hit"], "none")
    rows_by_treatment = ranked.groupby(["treatment", "unit"]).indices

    charts = []
    for number, row in enumerate(curves[list(_Curve.__annotations__)].to_dict("records"), start=1):
        curve = _Curve(**row)
        treated = rows_by_treatment[curve.treatment, curve.unit]
        dosed = treated[is_dosed[treated]]
        undosed = controls[np.isin(plates[controls], plates[dosed])][:_MOST_CONTROLS]
        shown = np.concatenate([undosed, dosed])
        responses = ranked[curve.response].to_numpy(float)[shown]
        if curve.response != "cell_loss":
            # The fit passes over a toxic well's few survivors, so the chart gives them no value either.
            responses[is_toxic[shown] & ~is_hit[shown]] = np.nan
        points = _Points(doses[shown], responses, calls[shown], places[shown])
        charts.append(Chart(f"dose-{number}-{curve.treatment}", _dose_spec(curve, points)))
    return charts


def position_charts(plate: str, row_effects: Mapping[str, float], column_effects: Mapping[str, float]) -> list[Chart]:
    """Chart a plate's median effect in each row and in each column. A plate that was not scored has neither."""
    by_axis = {"Row": row_effects, "Column": column_effects}
    return [
        Chart(f"{axis.lower()}-effects-{plate}", _position_spec(axis, effects))
        for axis, effects in by_axis.items()
        if effects
    ]


@dataclass(frozen=True)
class _Curve:
    """A row of `curves.csv`. Doses are in `unit`, and the fitted numbers are NaN if there is no fit."""

    treatment: str
    unit: str
    response: str
    note: str
    bottom: float
    top: float
    hill: float
    ec50: float
    ec50_low: float
    ec50_high: float
    toxic_from: float


@dataclass(frozen=True)
class _Points:
    """The wells of one curve. Each array has the shape (wells,), and a negative control has the dose 0."""

    doses: np.ndarray
    responses: np.ndarray
    calls: np.ndarray
    places: np.ndarray

    @property
    def is_off_scale(self) -> np.ndarray:
        return np.isnan(self.responses) & (self.calls == "toxic")


def _dose_spec(curve: _Curve, points: _Points) -> Spec:
    log_doses = np.log10(points.doses[points.doses > 0])
    first = log_doses.min()
    last = log_doses.max()
    # A logarithmic axis has no zero, so the controls stand this many decades left of the lowest dose.
    gap = (last - first) / 6 or 1
    control_dose = 10 ** (first - gap)
    doses = np.where(points.doses > 0, points.doses, control_dose)

    is_measured = np.isfinite(points.responses)
    least_range = [0, 1] if curve.response == "cell_loss" else [1, 1.5]
    covered = np.concatenate([least_range, points.responses[is_measured]])
    low = covered.min()
    high = covered.max()

    layers = _fit_layers(curve, first, last) if np.isfinite(curve.ec50) else []
    dots = {"type": "circle", "size": 44, "opacity": 0.75}
    columns = {"dose": doses, "response": points.responses, "call": points.calls, "place": points.places}
    layers.append(_well_layer(columns, is_measured, dots))
    if points.is_off_scale.any():
        # A dot above the curve would pass for a large response.
        daggers = {"type": "text", "text": "†", "fontSize": 15}
        above = np.full(len(doses), 1.08 * high)
        layers.append(_well_layer(columns | {"response": above}, points.is_off_scale, daggers))

    dose_scale = {"type": "log", "nice": False, "domain": [10 ** (first - 1.3 * gap), 10 ** (last + 0.3 * gap)]}
    dose_axis = {
        "title": wrap(f"Dose ({curve.unit})" if curve.unit else "Dose", 50),
        "values": [control_dose, *_dose_ticks(first, last)],
        "labelExpr": _DOSE_LABEL,
        "grid": False,
    }
    response_scale = {"nice": False, "zero": False, "domain": [low - high / 20, 1.15 * high]}
    response_title = _RESPONSE_TITLES.get(curve.response) or f"Change in {fold_name(curve.response)}"
    response_axis = {"title": wrap(response_title, 26), "tickCount": 4, "gridColor": ZERO_LINE_GRID}
    return {
        "width": _WIDTH,
        "height": 130,
        "title": {"text": wrap(curve.treatment, 42), "subtitle": _caption(curve, points)},
        "encoding": {
            "x": {"field": "dose", "type": "quantitative", "scale": dose_scale, "axis": dose_axis},
            "y": {"field": "response", "type": "quantitative", "scale": response_scale, "axis": response_axis},
        },
        "layer": layers,
    }


def _fit_layers(curve: _Curve, first: float, last: float) -> list[Spec]:
    """Draw the Hill curve between two log10 doses, and a dashed line at the EC50."""
    doses = np.logspace(first, last, 61)
    with np.errstate(over="ignore"):
        responses = curve.bottom + (curve.top - curve.bottom) / (1 + (curve.ec50 / doses) ** curve.hill)
    line = {"type": "line", "color": _INK, "strokeWidth": 1.5, "clip": True}
    rule = {"type": "rule", "color": "#aab1bd", "strokeDash": [3, 3]}
    return [
        layer([{"dose": curve.ec50}], rule, {"y": None}),
        _column_layer({"dose": doses, "response": responses}, line, {}),
    ]


def _well_layer(columns: Mapping[str, np.ndarray], chosen: np.ndarray, mark: Spec) -> Spec:
    encoding: Spec = {
        "color": {"field": "call", "type": "nominal", "scale": _POINT_COLOURS, "legend": None},
        "description": {"field": "place"},
    }
    return _column_layer({name: column[chosen] for name, column in columns.items()}, mark | {"aria": True}, encoding)


def _column_layer(columns: Mapping[str, np.ndarray], mark: Spec, encoding: Spec) -> Spec:
    """Make a layer whose data is stored by column, which takes a third of the room that rows do."""
    return layer([columns], mark, encoding) | {"transform": [{"flatten": list(columns)}]}


def _dose_ticks(first: float, last: float) -> list[float]:
    """Choose the powers of ten between two log10 doses, or else the two doses themselves."""
    decades = range(math.ceil(first - 0.05), math.floor(last) + 1)
    return [10.0**power for power in (decades if len(decades) > 1 else (first, last))]


def _caption(curve: _Curve, points: _Points) -> str:
    if np.isfinite(curve.ec50):
        upper = _short(curve.ec50_high) if np.isfinite(curve.ec50_high) else "∞"
        ec50 = f"{_short(curve.ec50)} {curve.unit}".strip()
        clauses = [f"EC50 {ec50} (95% interval {_short(curve.ec50_low)} to {upper})"]
    else:
        clauses = [curve.note]
    if np.isfinite(curve.toxic_from):
        toxic_dose = f"{_short(curve.toxic_from)} {curve.unit}".strip()
        clauses.append(f"toxic from {toxic_dose} (black)")
    if points.is_off_scale.any():
        clauses.append("† toxic, and not on this scale")
    return "\n".join(wrap(clause, 58) for clause in clauses)


def _short(value: float) -> str:
    """Give three significant figures, without an exponent for thousands."""
    return f"{float(f'{value:.3g}'):g}" if np.isfinite(value) else "–"


def _position_spec(axis_title: str, effects: Mapping[str, float]) -> Spec:
    # A plate with no trend must look flat, and not have its noise stretched over the whole axis.
    reach = max(0.25, *map(abs, effects.values()))
    labelled = list(effects)[:: math.ceil(len(effects) / 16)]
    encoding = {
        "x": {
            "field": "position",
            "type": "ordinal",
            "sort": None,
            "axis": {"title": axis_title, "values": labelled, "labelAngle": 0, "ticks": False, "labelPadding": 6},
        },
        "y": {
            "field": "effect",
            "type": "quantitative",
            "scale": {"domain": [-reach, reach]},
            "axis": {"title": "Median effect", "tickCount": 4, "gridColor": ZERO_LINE_GRID},
        },
    }
    rows = [{"position": position, "effect": effect} for position, effect in effects.items()]
    bars = {"type": "bar", "color": "#6b83a8", "width": min(24, 0.7 * _WIDTH / len(effects))}
    return {"width": _WIDTH, "height": 90, **layer(rows, bars, encoding)}
