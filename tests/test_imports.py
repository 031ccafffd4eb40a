from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other():
    """Imports inside functions and for type checking count too. A failure lists the cycle."""
    graph = grimp.build_graph("loadstone", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("loadstone.runtime.errors") < order.index("loadstone.cli.main")
