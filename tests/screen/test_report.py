from lab import CONTROLS, MOVED, phenostream_command, write_map, write_plate

import phenostream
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
