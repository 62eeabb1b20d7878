"""What `lint-imports` cannot see: a circle through a package's own `__init__`."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("phenostream", "phenostream_services", cache_dir=None)
    # The front door only names its functions for type checkers.
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules - {"phenostream"}}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)
