"""The report of `dynamics`."""

import pandas as pd

from phenostream.assays.dynamics.animation import STATES
from phenostream.data.results import Results
from phenostream.report.figures import Line, line_chart
from phenostream.report.page import (
    Block,
    Confusion,
    Gallery,
    Heading,
    Legend,
    Page,
    Picture,
    Section,
    Table,
    Text,
    failures,
)

_UNITS = {
    "track_speed": "A track's mean speed, µm/min",
    "transitions": "Transitions a minute",
    "spreading_time": "Total spreading, s",
    "longest_spreading": "Longest episode, s",
    "speed": "Speed, µm/min",
}
_MOST_CHARTS = 24
_MOST_NOTES = 20
_ABOUT_SHIFTS = (
    "Harrell-Davis deciles with 95% bootstrap intervals. They take cells as independent, so they describe these donors "
    "only."
)


def dynamics_page(results: Results) -> Page:
    """The samples, their calls and comparisons, and the movies themselves."""
    movies = results.movies
    comparisons = results.comparisons
    pictures = [Picture(each.title, each.caption, each.image) for each in results.previews_of("movie")]
    sections = [
        Section("Samples", [Table(movies)]),
        _calls(movies, results.votes, "validation" in results.run["summary"]),
        _spreading(movies, results.frames),
        Section("Conditions, with donors as the units", [Table(comparisons)] if len(comparisons) else []),
        _shifts(results.shifts),
        Section("Movies", [Legend(STATES), Gallery(pictures, 340)]),
        failures(results.fields),
    ]
    figures = {"Movies": len(movies), "Frames": movies["frames"].sum(), "Tracks": movies["tracks"].sum()}
    return Page("dynamics", results.title, figures, sections, results.run["notes"][:_MOST_NOTES])


def _calls(movies: pd.DataFrame, votes: pd.DataFrame, is_validated: bool) -> Section:
    blocks: list[Block] = []
    known = movies[(movies["condition"] != "") & (movies["call"] != "")]
    if len(votes) and len(known):
        true = list(dict.fromkeys(known["condition"]))
        found = list(dict.fromkeys([*true, *known["call"]]))
        counts = pd.crosstab(known["condition"], known["call"]).reindex(index=true, columns=found, fill_value=0)
        blocks.append(Confusion(true, found, counts.to_numpy()))
    if len(votes):
        blocks += [Heading("Votes, with 95% intervals"), Table(votes)]
    return Section("Calls, each by a fit without its donor" if is_validated else "Calls", blocks)


def _spreading(movies: pd.DataFrame, frames: pd.DataFrame) -> Section:
    if movies["spreading"].isna().all():
        return Section("Spreading", [])
    by_sample = frames.groupby("sample")
    # Every chart lists every condition, so that each keeps its colour.
    every_condition = [Line(name, [], []) for name in dict.fromkeys(movies["condition"])]
    charts = []
    for donor, own_movies in list(movies.groupby("donor", sort=False))[:_MOST_CHARTS]:
        lines = list(every_condition)
        for movie in own_movies.itertuples():
            rows = by_sample.get_group(movie.sample)
            lines.append(Line(movie.condition, rows["time"].to_numpy() / 60, rows["spreading"].to_numpy()))
        title = f"Donor {donor}" if donor else ""
        charts.append(line_chart(f"spreading {donor}", title, "Minutes", "Share spreading", lines, (0, 1)))
    return Section("Spreading", charts)


def _shifts(shifts: pd.DataFrame) -> Section:
    charts = []
    for measure, of_measure in shifts.groupby("measure", sort=False):
        lines = []
        for (one, other), rows in of_measure.groupby(["condition", "other"], sort=False):
            band = rows["low"].to_numpy(), rows["high"].to_numpy()
            lines.append(
                Line(f"{one} − {other}", rows["quantile"].to_numpy(), rows["difference"].to_numpy(), band, dots=True)
            )
        charts.append(line_chart(f"shift {measure}", _UNITS[str(measure)], "Quantile", "Difference", lines, (0,)))
    return Section("Shift functions", [*charts, Text(_ABOUT_SHIFTS)] if charts else [])
