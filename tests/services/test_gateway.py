import csv
import io
import json
from pathlib import Path

import pytest
from facility import OneComputer, Rest, running, screen_on, until
from lab import CONTROLS, write_map, write_plate

from phenostream import InputError
from phenostream_services.platform.access import Tokens
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.schema import tokens
from phenostream_services.platform.store import open_store, put


@pytest.fixture
def stranger(server):
    ledger = Ledger(server.config())
    with Rest(server, Tokens(ledger).create("other-lab")) as client:
        yield client
    ledger.engine.dispose()


def test_a_plate_by_rest_gives_hits_and_repeating_any_request_changes_nothing(rest, small, files, tmp_path):
    run = rest.create(small["platemap"], key=str(tmp_path)).json()["id"]
    assert rest.create(small["platemap"], key=str(tmp_path)).json()["id"] == run
    assert rest.create(small["platemap"], key=str(tmp_path), settings={"scorer": "kde"}).status_code == 409
    for file in files * 2:
        rest.upload(run, file).raise_for_status()
    assert rest.upload(run, files[1], field=files[0].stem).status_code == 409
    rest.finish(run)
    rest.finish(run)
    assert rest.upload(run, files[0]).status_code == 200
    assert rest.upload(run, files[0], field="late").status_code == 409
    assert rest.run(run)["accepted"] == len(files)
    wells = csv.DictReader(io.StringIO(rest.get(f"runs/{run}/results/wells.csv").text))
    assert [well["Metadata_Well"] for well in wells if well["hit"] == "True"] == ["B03"]
    assert json.loads(rest.get(f"runs/{run}/events").text.removeprefix("data: "))["state"] == "done"


def test_wells_get_provisional_scores_once_enough_controls_are_in(rest, small, files):
    run = rest.open(small["platemap"], files[-1:])
    until(lambda: rest.run(run)["ended"] == 1)
    assert (rest.wells(run)["B03"]["effect"], rest.wells(run)["A01"]["status"]) == (None, "not_acquired")
    for file in files[:-1]:
        rest.upload(run, file)
    until(lambda: all(well["effect"] is not None for well in rest.wells(run).values()))
    assert rest.wells(run)["B03"]["outlier_fraction"] > 0.9 > 0.3 > rest.wells(run)["B01"]["outlier_fraction"]
    assert (rest.run(run)["state"], rest.wells(run)["B03"]["hit"]) == ("open", False)


def test_a_reference_scores_from_the_first_field_until_the_controls_show_drift(rest, small, files, demo):
    parts = [("files", (path.name, path.read_bytes())) for path in (demo.folder / "reference").iterdir()]
    model = rest.post("models", data={"name": "demo"}, files=parts).json()
    assert model in rest.get("models").json()["models"]
    write_plate(small["images"], change=lambda well, pixels: pixels * 5)
    run = rest.open(small["platemap"], files[4:5], models={"reference": f"demo@{model['digest']}"})
    assert until(lambda: rest.wells(run)["B01"]["outlier_fraction"]) > 0.9
    for file in files[:4]:
        rest.upload(run, file)
    until(lambda: rest.wells(run)["B01"]["outlier_fraction"] < 0.3)
    assert "drifted" in rest.get(f"runs/{run}/plate").json()["note"]


def test_a_mistyped_folder_never_gets_a_colleagues_model(one_computer, small, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    digest = screen_on(one_computer, **small, reference=demo.folder).run["models"]["reference"]
    parts = [("files", (path.name, path.read_bytes())) for path in (demo.folder / "reference").iterdir()]
    with Rest(one_computer) as rest:
        assert rest.create(small["platemap"], models={"reference": "reference"}).status_code == 404
        for name in ("reference", "hela"):  # The first is how a client of 0.2.0 uploads.
            rest.post("models", data={"name": name}, files=parts).raise_for_status()
    for mistyped in ("reference", "reference@", "./reference", "./hela", "hela/", Path("hela"), "absent"):
        with pytest.raises(InputError, match=r"(?i)no such (file|folder)"):
            screen_on(one_computer, **small, reference=mistyped)
    for name in ("hela", f"reference@{digest[:8]}"):
        assert screen_on(one_computer, **small, reference=name).run["models"]["reference"] == digest


def test_a_client_keeps_its_inputs_and_its_results_when_no_image_can_be_read(one_computer, small, files):
    def contents():
        return {path: path.read_bytes() for path in small["out"].glob("[!.]*/*")}

    screen_on(one_computer, **small)
    (small["out"] / "masks" / "drawn.tif").write_bytes(b"mine")
    first = {path: data for path, data in contents().items() if path.parent.name != "figures"}
    assert screen_on(one_computer, **small, reference=small["out"], scorer="kde").complete
    before = contents()
    assert first.items() <= before.items()  # Another scorer changes only the figures.
    for file in files:
        file.write_bytes(b"")
    with pytest.raises(InputError, match="every field failed"):
        screen_on(one_computer, **small)
    assert contents() == before


def test_fields_by_reference_come_only_from_the_projects_own_prefix(server, rest, stranger, small, files):
    store, key = open_store(server.config()), f"projects/default/incoming/day1/{files[0].name}"
    put(store, key, files[0].read_bytes())
    run = rest.open(small["platemap"])

    def add(client, run, key):
        return client.post(f"runs/{run}/references", json={"parts": [{"object": key}]}).status_code

    assert add(rest, run, key) == 200
    until(lambda: rest.run(run)["ended"])
    assert rest.fields(run)["day1/P1_A01_s1"]["objects"] > 30
    assert add(rest, run, "projects/default/incoming/P1_A02_s1.tif") == 404
    theirs = stranger.open(small["platemap"])
    for other in (key, f"projects/other-lab/incoming/../../default/incoming/day1/{files[0].name}", str(files[0])):
        assert add(stranger, theirs, other) == 400


def test_every_route_needs_a_token_and_hides_other_projects_runs(server, rest, stranger, small, files):
    rest.finish(run := rest.open(small["platemap"], files))
    paths = rest.get(f"{server.address('http')}/openapi.json").json()["paths"]
    assert len(paths) >= 12
    for template, methods in paths.items():
        others = dict.fromkeys(("letter_id", "case_id", "picture", "delivery_id"), 0)
        path = template.format(run_id=run, name="wells.csv", field=files[0].stem, **others).removeprefix("/v1/")
        for method in methods:
            for header in ("", "Bearer wrong"):
                assert rest.request(method, path, headers={"Authorization": header}).status_code == 401, path
            body = {"json": {"parts": []}} if "references" in path else {"files": {"files": ("a.tif", b"a")}}
            if run in path:
                body = {"json": []} if "batch" in path else body
                assert stranger.request(method, path, **body if method == "post" else {}).status_code == 404, path
    assert run not in stranger.get("runs").text
    assert stranger.get("models").json()["models"] == []
    assert rest.run(run)["state"] == "done"


def test_the_first_token_is_private_and_stored_only_as_a_digest_and_tokens_can_be_revoked(server):
    assert (server.folder / "home" / "token").stat().st_mode & 0o077 == 0
    ledger = Ledger(server.config())
    assert server.token not in repr(ledger.rows(tokens.select()))
    with Rest(server, Tokens(ledger).create("leaver")) as leaver:
        assert leaver.get("runs").status_code == 200
        Tokens(ledger).revoke(Tokens(ledger).listed()[-1][0].token_id)
        until(lambda: leaver.get("runs").status_code == 401)
    ledger.engine.dispose()


def test_intermediates_are_cleaned_up_and_deleting_a_run_removes_its_images(server, rest, small, files):
    store = open_store(server.config())
    rest.finish(run := rest.open(small["platemap"], files))
    prefix = f"projects/default/runs/{run}"
    until(lambda: {key.split("/")[4] for key in store.keys(prefix)} == {"images", "results"})
    assert rest.delete(f"runs/{run}").status_code == 204
    assert (list(store.keys(prefix)), rest.get(f"runs/{run}").status_code) == ([], 404)


def test_a_run_deleted_or_cancelled_in_flight_leaves_nothing_pending(server, rest, small, files):
    store = open_store(server.config())
    deleted, cancelled = rest.open(small["platemap"], files), rest.open(small["platemap"], files)
    rest.delete(f"runs/{deleted}").raise_for_status()
    state = rest.post(f"runs/{cancelled}/cancel").json()
    assert (state["state"], state["ended"]) == ("cancelled", len(files))
    assert rest.post(f"runs/{cancelled}/seal").status_code == 409
    rest.finish(rest.open(small["platemap"], files))
    until(
        lambda: (
            not [
                *store.keys(f"projects/default/runs/{deleted}"),
                *store.keys(f"projects/default/runs/{cancelled}/work"),
            ]
        )
    )


def test_a_backlog_does_not_hold_up_another_projects_single_image(rest, stranger, small, files):
    big = rest.open(small["platemap"])
    for site in range(120):
        rest.upload(big, files[0], field=f"site{site}", well="A01").raise_for_status()
    before = rest.run(big)["ended"]
    single = stranger.open(small["platemap"], files[:1])
    until(lambda: stranger.run(single)["ended"])
    assert rest.run(big)["ended"] - before < 20 < 120 - before
    rest.delete(f"runs/{big}")


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"settings": {"scorer": "magic"}}, "not one of"),
        ({"settings": {"colour": 1}}, "no setting 'colour'"),
        ({"settings": {"fdr": "low"}}, "--fdr low is not a fraction"),
        ({"settings": "{"}, "not JSON"),
        ({"assay": "divination"}, "no assay"),
    ],
)
def test_a_run_that_could_not_succeed_is_refused_with_the_cause(one_computer, small, form, cause):
    with Rest(one_computer) as rest:
        refused = rest.create(small["platemap"], **form)
        assert (refused.status_code, cause in refused.json()["detail"]) == (400, True)
        assert "negative control" in rest.create(write_map(small["platemap"], controls=CONTROLS[:1])).json()["detail"]


def test_a_fields_name_cannot_leave_the_results_and_a_damaged_upload_fails_alone(one_computer, small, files):
    with Rest(one_computer) as rest:
        run = rest.open(small["platemap"], files[1:])
        for name in ("../outside", "/outside", "a/../../b"):
            assert rest.upload(run, files[0], field=name).status_code == 400
        files[0].write_bytes(files[0].read_bytes()[:5000])
        rest.upload(run, files[0]).raise_for_status()
        rest.finish(run)
        assert rest.fields(run)["P1_A01_s1"]["reason"].startswith("P1_A01_s1.tif: cannot be read")


def test_a_full_backlog_is_refused_with_a_retry_hint_which_the_client_follows(tmp_path, small, files):
    with (
        running(OneComputer(tmp_path / "server", max_backlog=1, max_field_bytes=500_000, threads=1)) as server,
        Rest(server) as rest,
    ):
        run = rest.open(small["platemap"])
        replies = [rest.upload(run, file) for file in files]
        assert {reply.headers["Retry-After"] for reply in replies if reply.status_code == 429} == {"2"}
        until(lambda: rest.run(run)["ended"] == rest.run(run)["accepted"])
        assert rest.upload(run, *files[:2], well="A01", field="two").status_code == 413
        assert len(screen_on(server, **small).fields) == len(files)


def test_the_page_lists_runs_and_its_heat_map_fills_in(stack, page, small, files):
    def filled():
        return page.locator("#heatmap .well[fill^=rgb]").count()

    with Rest(stack) as rest:
        run = rest.open(small["platemap"], files[:4], name="<b>Plate 7</b>")
        page.goto(stack.address("http"))
        page.fill("#token", "wrong")
        page.click("#sign-in button")
        page.wait_for_selector("text=the token is not known")
        page.fill("#token", stack.token)
        page.click("#sign-in button")
        until(lambda: filled() == 4)
        assert "<b>Plate 7</b>" in page.inner_text("#runs")
        assert "Provisional" in page.inner_text("#scale")
        for file in files[4:]:
            rest.upload(run, file)
        until(lambda: filled() == 7)
        rest.finish(run)
        with page.expect_download() as download:
            page.click("#results >> text=wells.csv")
        assert download.value.path().read_bytes() == rest.get(f"runs/{run}/results/wells.csv").content
        assert "Final" in page.inner_text("#scale")
