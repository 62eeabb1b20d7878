import pandas as pd
from lab import CONTROLS, MOVED, phenostream_command, write_map, write_plate

import phenostream
from phenostream.assays.screen.page import MOST_CURVES, MOST_PLATES_SAVED, screen_page
from phenostream.report.rendering import write_page
from phenostream.training.simulation import Phenotype


def test_the_report_works_offline_and_a_clicked_well_shows_its_field_and_cells(page, demo):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((demo.folder / "report.html").as_uri())
    assert page.locator("#heatmap .well").count() == 48
    assert "EC50" in page.inner_text("#curves")
    page.click("[data-well=B11]")
    assert "B11 · growth arrest, 100 nM hit" in page.inner_text("#well h2")
    assert "AreaShape" in page.inner_text("#well table")
    page.wait_for_function("() => [...document.images].every((image) => image.complete)")
    assert [width > 300 for width in page.eval_on_selector_all("#well img", "all => all.map(i => i.naturalWidth)")] == [
        True
    ] * 3
    page.select_option("#ranking", "Treatments")
    page.fill("#filter", "inactive")
    page.click("#hits tr[tabindex]")
    assert "inactive" in page.inner_text("#well h2")
    for measure in ("outlier_fraction", "cell_loss", "cells", "focus", "saturation"):
        page.select_option("#measure", measure)
        assert "NaN" not in page.inner_html("#heatmap")
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_markup_in_names_stays_text_and_failed_wells_give_their_reason(page, small):
    markup = "</script><img src=x onerror=alert(1)>"
    write_map(small["platemap"], f"B03,,{markup},")
    write_plate(small["images"], plate="é <b>", seed=1)
    (small["images"] / "é <b>_C01_s1.tif").write_bytes(b"")
    page.goto((phenostream.screen(**small).folder / "report.html").as_uri())
    assert markup in page.inner_text("#well h2")
    page.select_option("#plate", "é <b>")
    assert page.locator("#well img.field").count() == 1
    page.click("[data-well=C01]")
    assert "cannot be read" in page.inner_text("#well .warning")
    assert page.locator("img[src=x]").count() == 0


def test_toxic_wells_are_shown_in_the_terminal_the_ranking_and_the_curve(page, small):
    write_plate(small["images"], {"C01": Phenotype(cells=0)})
    write_map(small["platemap"], "B02,,drug,1", "B03,,drug,10", "C01,,drug,100")
    done = phenostream_command("screen", small["images"], "--platemap", small["platemap"], "--out", small["out"])
    assert "C01  drug 100  toxic: 100% fewer cells" in done.stdout
    page.goto((small["out"] / "report.html").as_uri())
    assert "toxic" in page.locator("#hits tr[tabindex]").nth(1).inner_text()
    assert "toxic from 100" in page.inner_text("#curves")
    assert "NaN" not in page.inner_html("#curves")


def test_a_plate_that_is_not_scored_never_says_that_it_has_no_hits(page, small):
    write_plate(small["images"], dict.fromkeys(CONTROLS[:2], MOVED), seed=1)
    done = phenostream_command("screen", small["images"], "--platemap", small["platemap"], "--out", small["out"])
    assert (done.returncode, "not scored" in done.stdout, "hits" in done.stdout) == (1, True, False)
    results = phenostream.read_results(small["out"])
    assert results.run["summary"]["hits"] is None
    assert results.wells["hit"].isna().all()
    page.goto((small["out"] / "report.html").as_uri())
    assert "not scored" in page.inner_text("#figures")
    assert "disagree" in page.inner_text("#warnings")


def tables_of(results):
    return {name: getattr(results, name) for name in ("fields", "wells", "treatments", "curves", "clusters")}


def click_last_point(page):
    """Returns the name of the point's well."""
    point = page.locator("#curves [tabindex]").last
    point.press("Enter")
    return point.locator("title").text_content()


def test_a_point_of_a_dose_curve_leads_to_its_well(page, demo):
    page.goto((demo.folder / "report.html").as_uri())
    well = click_last_point(page)
    assert page.inner_text("#well h2").startswith(well)
    assert page.get_attribute("#heatmap .chosen", "data-well") == well


def test_each_dose_curve_is_saved_as_a_figure_that_states_its_ec50(demo):
    figures = [path.read_text("utf-8") for path in (demo.folder / "figures").glob("dose-*.svg")]
    assert len(figures) == len(demo.curves)
    assert sum("95% interval" in figure for figure in figures) == demo.curves["ec50"].count() > 0


def test_a_screen_read_back_from_its_files_is_drawn_the_same_each_time(demo, tmp_path):
    for copy in ("first", "second"):
        results = phenostream.read_results(demo.folder)
        write_page(screen_page(results.run, tables_of(results), []), tmp_path / copy)
    assert (tmp_path / "first" / "report.html").read_bytes() == (tmp_path / "second" / "report.html").read_bytes()


def test_curves_and_plates_too_many_to_save_are_drawn_by_the_browser(page, demo, tmp_path):
    markup = " </script><img src=x> \"{{ 7 * 7 }}' \\"
    names = [f"{number:02}{markup}" for number in range(max(MOST_CURVES, MOST_PLATES_SAVED) + 1)]
    tables = tables_of(demo)
    curve = tables["curves"].dropna(subset="ec50").head(1)
    treatment = curve["treatment"].item()
    plates = [tables["wells"].assign(Metadata_Plate=name).replace({"treatment": {treatment: name}}) for name in names]
    tables["wells"] = pd.concat(plates, ignore_index=True)
    tables["curves"] = pd.concat([curve.assign(treatment=name) for name in names], ignore_index=True)
    run = demo.run | {"plates": [demo.run["plates"][0] | {"plate": name} for name in names]}
    write_page(screen_page(run, tables, []), tmp_path)
    assert len(list(tmp_path.glob("figures/*.svg"))) == MOST_CURVES + 2 * MOST_PLATES_SAVED

    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.goto((tmp_path / "report.html").as_uri())
    assert f"{MOST_CURVES} of {len(names)} curves" in page.inner_text("#dose-section")
    page.fill("#filter", names[-1])
    page.wait_for_selector("#curves svg")
    assert names[-1] in page.text_content("#curves")
    well = click_last_point(page)
    assert page.text_content("#well h2").startswith(well)
    assert page.input_value("#plate") == names[-1]
    page.wait_for_selector("#plate-quality figure:last-child svg")
    assert page.locator("img[src=x]").count() == 0
    assert not complaints
