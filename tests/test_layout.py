"""The rules that keep the design simple."""

import ast
import subprocess
import sys
from pathlib import Path

import coinbench
import coinbench_forecasters

# Data flows one way: a module imports only from those before it.
ORDER = """
    errors console settings config atomic digest local_code library_versions code_digest workers
    intervals cell_name history export caching
    parameters forecaster scorer registry features fast training network sklearn_adapter darts_adapter scaffold
    read sentiment data inspection own_files
    suite split coverage plan tuning metrics alteration cuts audit plugin_state task backtest contract
    provenance executor cluster
    evaluate schedule store judge show results fitted_model track choice outlook progress execute
    api cli __main__ __init__
""".split()  # noqa: SIM905


def engine_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "coinbench":
            yield from node.module.split(".")[1:2] or (alias.name for alias in node.names)


def test_the_engine_imports_only_from_earlier_steps():
    root = Path(coinbench.__file__).parent
    for path in root.rglob("*.py"):
        step = path.relative_to(root).parts[0].removesuffix(".py")
        assert set(engine_imports(path)) <= set(ORDER[: ORDER.index(step) + 1]), path


def test_built_in_forecasters_use_only_the_public_api():
    for path in Path(coinbench_forecasters.__file__).parent.glob("*.py"):
        assert set(engine_imports(path)) <= set(coinbench.__all__), path


def test_planning_loads_none_of_the_heavy_libraries():
    script = (
        "import sys, coinbench.api, coinbench.plan as p, coinbench.suite as s; p.plan_cells(s.find_suite('demo', {}));"
        "print({'torch', 'darts', 'mlflow', 'sklearn', 'PyEMD', 'statsmodels', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
