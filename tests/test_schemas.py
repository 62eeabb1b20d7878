"""Each table's declared columns, the manual's list of them, and the files that are written all agree."""

import re

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from lab import ROOT

from phenostream.assays import assay_names, find_assay
from phenostream.data.results import Rows, Table
from phenostream.data.schemas import PREVIEWS, Schema
from phenostream.files.results import write_results
from phenostream.files.tables import arrow_schema

PAGES = {"screen": "results", "fitness": "detect"}
TABLES = [(name, schema) for name in assay_names() for schema in (*find_assay(name).tables(), PREVIEWS)]


def documented(assay, file):
    """The names in the first column of the table that is headed by the file's name."""
    page = "results" if file in ("fields.csv", PREVIEWS.file) else PAGES.get(assay, assay)
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    (table,) = re.findall(rf"^\| `{re.escape(file)}` \|.*\n\|---.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    for row in table.splitlines():
        names, _, only_from = [*row.split("|")[1:-1], ""][:3]
        if not only_from.strip() or assay in only_from:
            yield from re.findall("`(.+?)`", names)


@pytest.mark.parametrize(("assay", "schema"), TABLES, ids=lambda each: getattr(each, "file", each))
def test_the_manual_lists_exactly_a_tables_columns(assay, schema):
    declared = {re.sub(r"^gradient_\d+$", "gradient_…", name) for name in (*schema.columns, *schema.optional)}
    assert sorted(documented(assay, schema.file)) == sorted(declared)


def test_a_screens_files_have_their_declared_columns_and_types(demo):
    for schema in find_assay("screen").tables():
        table = demo.tables[schema.name]
        whole = arrow_schema(schema.including(table.columns))
        assert list(table.columns) == whole.names
        if schema.file.endswith(".parquet"):
            assert pq.read_schema(demo.folder / schema.file).equals(whole)
        else:
            whole.empty_table().from_pandas(table, whole)


def test_an_undeclared_column_is_an_error_and_a_table_with_no_rows_is_still_written(tmp_path):
    counts = Schema("counts.csv", {"class": "string"}, {"share_…": "float64"})
    cells = Schema("cells.parquet", {"field": "string", "area": "int32"})
    with pytest.raises(ValueError, match="declares no column 'count'"):
        write_results(tmp_path, [counts], [Table(counts, pd.DataFrame({"class": ["a"], "count": [1]}))], {})
    write_results(tmp_path, [counts, cells], [Rows(cells, {"field": "a", "area": pd.Series([]).to_numpy()})], {})
    assert (tmp_path / "counts.csv").read_text().strip() == "class"
    assert pd.read_parquet(tmp_path / "cells.parquet").shape == (0, 2)


def test_rows_lose_neither_a_misspelt_column_nor_a_fraction_in_silence(tmp_path):
    cells = Schema("cells.parquet", {"area": "int32"})

    def write(*parts):
        write_results(tmp_path, [cells], [Rows(cells, columns) for columns in parts], {})

    with pytest.raises(ValueError, match="declares no column 'Area'"):
        write({"Area": np.array([1])})
    for fraction in (np.array([1.5]), 1.5):
        with pytest.raises(ValueError, match="declares 'area' as int32"):
            write({"area": fraction})
    write({"area": np.array([2.0, np.nan])}, {"area": 3}, {"area": np.nan}, {})
    assert pq.read_table(tmp_path / cells.file)["area"].to_pylist() == [2, None, 3, None, None]
