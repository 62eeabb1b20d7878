"""The report of `dynamics`."""

from pathlib import Path
from typing import Any

import pandas as pd

from phenostream.assays.dynamics.exports import STATES
from phenostream.report import charts, static

_UNITS = {
    "track_speed": "A track's mean speed, µm/min",
    "transitions": "Transitions a minute",
    "spreading_time": "Total spreading, s",
    "longest_spreading": "Longest episode, s",
    "speed": "Speed, µm/min",
}
_MOST_CHARTS = 24


def write_report(
    path: Path,
    title: str,
    run: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    pictures: dict[str, tuple[bytes, bytes]],
) -> None:
    movies = tables["movies"]
    shown = [
        each
        for name, (playing, tracks) in pictures.items()
        for each in ((name, "", playing), ("", "its tracks", tracks))
    ]
    sections = [
        static.section("Samples", static.table(movies)),
        _calls(movies, tables["votes"], "validation" in run["summary"]),
        _spreading(movies, tables["frames"]),
        static.section("Conditions, with donors as the units", static.table(tables["comparisons"]))
        if len(tables["comparisons"])
        else "",
        _shifts(tables["shifts"]),
        static.section("Movies", static.legend(STATES), static.gallery(shown, 340)),
        static.failures(tables["fields"]),
    ]
    totals = {"Movies": len(movies), "Frames": movies["frames"].sum(), "Tracks": movies["tracks"].sum()}
    static.write_page(path, "dynamics", title, totals, run["notes"][:20], sections)


def _calls(movies: pd.DataFrame, votes: pd.DataFrame, validated: bool) -> str:
    known = movies[(movies["condition"] != "") & (movies["call"] != "")]
    if not len(votes):
        return ""
    true = list(dict.fromkeys(known["condition"]))
    found = list(dict.fromkeys([*true, *known["call"]]))
    counts = [
        [int(((known["condition"] == row) & (known["call"] == column)).sum()) for column in found] for row in true
    ]
    return static.section(
        "Calls, each by a fit without its donor" if validated else "Calls",
        static.confusion(true, found, counts) if true else "",
        static.heading("Votes, with 95% intervals"),
        static.table(votes),
    )


def _spreading(movies: pd.DataFrame, frames: pd.DataFrame) -> str:
    if movies["spreading"].isna().all():
        return ""
    by_sample, drawn = frames.groupby("sample"), []
    # Every chart lists every condition, so that each keeps its colour.
    key = [charts.Line(name, [], []) for name in dict.fromkeys(movies["condition"])]
    for donor, its in list(movies.groupby("donor", sort=False))[:_MOST_CHARTS]:
        series = ((row.condition, by_sample.get_group(row.sample)) for row in its.itertuples())
        lines = [charts.Line(name, rows["time"].to_numpy() / 60, rows["spreading"].to_numpy()) for name, rows in series]
        drawn.append(charts.chart(f"Donor {donor}" if donor else "", "Minutes", "Share spreading", key + lines, (0, 1)))
    return static.section("Spreading", charts.row(*drawn))


def _shifts(shifts: pd.DataFrame) -> str:
    drawn = [
        charts.chart(
            _UNITS[str(measure)],
            "Quantile",
            "Difference",
            [
                charts.Line(
                    f"{one} − {other}",
                    rows["quantile"].to_numpy(),
                    rows["difference"].to_numpy(),
                    tuple(rows[["low", "high"]].to_numpy().T),
                    True,
                )
                for (one, other), rows in its.groupby(["condition", "other"], sort=False)
            ],
            (0,),
        )
        for measure, its in shifts.groupby("measure", sort=False)
    ]
    note = static.note(
        "Harrell-Davis deciles with 95% bootstrap intervals. They take cells as independent, so they describe "
        "these donors only."
    )
    return static.section("Shift functions", charts.row(*drawn), note) if drawn else ""
