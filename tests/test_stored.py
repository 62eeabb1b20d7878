"""What earlier releases stored opens whole."""

import json
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from cultures import write_cells
from lab import ROOT, write_map

import phenostream
from phenostream.assays.identify.pictures import draw_votes
from phenostream.assays.screen.reference import parse_reference
from phenostream.models.bundle import ManifestOnly, read_model
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream_services.clinical.records import LATEST, read_case
from phenostream_services.clinical.stored_votes import read_votes
from phenostream_services.platform.access import Tokens
from phenostream_services.platform.config import Config
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import record_of
from phenostream_services.platform.schema import fields, runs
from phenostream_services.platform.store import FolderStore

STORED = ROOT / "tests" / "stored"


def test_a_screens_results_and_its_reference(small):
    old = phenostream.read_results(STORED / "0.1.0" / "screen")
    assert (len(old.fields), len(old.objects), old.wells.query("hit")["Metadata_Well"].tolist()) == (5, 148, ["B03"])
    scorer, cells = (
        parse_reference(read_model(old.folder)).scorer,
        old.objects.query("Metadata_Well == 'B03'").dropna(subset="score"),
    )
    np.testing.assert_allclose(scorer.score(cells[list(scorer.names)].to_numpy()), cells["score"], rtol=1e-4)
    write_map(small["platemap"], "B03,,drug,", controls=[])
    assert phenostream.screen(**small, reference=old.folder).wells.query("rank == 1")["Metadata_Well"].item() == "B03"


@pytest.mark.parametrize("dump", sorted(STORED.glob("*/ledger.sql")), ids=lambda path: path.parent.name)
def test_a_ledger_is_migrated_with_its_tokens_runs_and_cases(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as database:
        database.executescript(dump.read_text())
    (ledger := Ledger(Config(home=tmp_path))).migrate()
    assert Tokens(ledger).project("Bearer stored") == "default"
    (run,) = ledger.rows(runs.select())
    assert (run.state, [record_of(field).outcome.status for field in ledger.rows(fields.select())]) == (
        "done",
        ["ok"] * 5,
    )
    cases = [read_case(row.content) for row in ledger.rows(LATEST)]
    assert [(case.call, case.status) for case in cases] == [("Candida albicans", "final")] * (
        dump.parent.name != "0.1.0"
    )
    ledger.engine.dispose()


def test_a_release_that_was_rolled_back_to_leaves_a_later_ledger_alone(tmp_path):
    (ledger := Ledger(Config(home=tmp_path))).migrate()
    with ledger.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    ledger.migrate()
    assert Tokens(ledger).project(f"Bearer {Tokens(ledger).create('a')}") == "a"
    ledger.engine.dispose()


def test_a_cases_votes_are_drawn_as_they_were():
    folder = STORED / "0.2.0" / "votes"
    spec = ClassifierSpec.of(ManifestOnly((folder / "manifest.json").read_bytes(), ""))
    votes = read_votes(FolderStore(folder.parent), "votes", 0, spec)
    drawn = cv2.imdecode(np.frombuffer(draw_votes(votes), np.uint8), cv2.IMREAD_COLOR)
    assert {"blank", "voted"} <= set(votes.objects["state"])
    assert cv2.absdiff(drawn, cv2.imread(str(folder / "drawn.jpg"))).mean() < 0.1


def test_an_autoencoder_gives_the_scores_that_it_gave(tmp_path):
    scores = phenostream.score(
        write_cells(tmp_path / "in", 5, resting=2, dividing=2), STORED / "0.2.0" / "autoencoder", out=tmp_path / "out"
    ).objects["score"]
    assert scores.tolist() == pytest.approx(json.loads((STORED / "0.2.0" / "scores.json").read_text()), rel=1e-2)


def test_a_classifier_of_cells_and_one_of_movies_still_call(small, tmp_path):
    wells = phenostream.screen(**small, classifier=STORED / "0.2.0" / "svm").wells.set_index("Metadata_Well")
    assert wells.loc["B03", "fraction_moved"] > 0.7 > 0.1 > wells.loc["B01", "fraction_moved"]
    phenostream.simulate_movies(tmp_path, seed=3, donors=1, frames=24)
    movies = phenostream.dynamics(
        next(tmp_path.glob("movies/*mock*")), classifier=STORED / "0.2.0" / "movies", out=tmp_path / "m"
    ).movies
    assert movies["call"].item() == "mock"
