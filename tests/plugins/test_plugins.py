import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import coinbench
from coinbench import ContractError, DartsForecaster, Forecaster, InputError, register
from coinbench.backtest.run_task import run_task
from coinbench.backtest.task import Task
from coinbench.plugins import local_code, registry
from coinbench.plugins.scaffold import write_plugin as new
from helpers import ROOT, cli, evaluate_suite, market, skill, write_coin, write_plugin, write_suite
from helpers import history as history_of

DOCS = ROOT / "docs"
LAST_CLOSE = "def predict(self, history, horizon):\n    return np.full(horizon, history.bars['close'].iloc[-1])\n"


@pytest.mark.slow
def test_from_an_empty_folder_new_check_and_run_put_a_plugin_on_the_board():
    assert cli("new", "my-idea").stdout.strip() == str(Path("forecasters/my_idea.py"))
    checked, ran = cli("check", "my-idea"), cli("run", "--forecasters", "my-idea", "--jobs", 2)

    assert (checked.returncode, ran.returncode) == (0, 0)
    assert "ok      does not look ahead" in checked.stdout
    best = coinbench.load().leaderboard.iloc[0]
    assert (best.forecaster, best.sentiment, best.verdict) == ("my-idea", "mood", "better")
    assert re.search(r"my-idea +forecasters.my_idea.py", cli("list").stdout)


@pytest.mark.parametrize("name", ["lstm", "../up", "2fast", "mine"])
def test_new_overwrites_nothing(name):
    Path("forecasters").mkdir()
    Path("forecasters/mine.py").write_text("# mine")
    with pytest.raises(InputError):
        new(name)
    assert [path.read_text() for path in Path("forecasters").iterdir()] == ["# mine"]


@pytest.mark.slow
def test_a_package_with_an_entry_point_runs_in_workers_and_a_broken_one_is_named(monkeypatch):
    source = (
        "import numpy as np\nfrom coinbench import Forecaster\nclass Model(Forecaster):\n    "
        + LAST_CLOSE.replace("\n ", "\n     ")
    )
    Path("package/theirs").mkdir(parents=True)
    Path("package/theirs/__init__.py").write_text(source)
    Path("package/theirs/broken.py").write_text("import not_installed\n")
    Path("package/pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "hatchling.build"\n[project]\nname = "theirs"\nversion = "1"\n'
        '[project.entry-points."coinbench.forecasters"]\ntheir-model = "theirs:Model"\nother = "theirs.broken"\n'
    )
    install = ["install", "-q", "--no-index", "--no-build-isolation", "--target", "site", "./package"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))

    ran = cli("run", "simulated-noise", "--forecasters", "their-model", "--jobs", 2)

    assert ran.returncode == 0
    assert "their-model" in ran.stdout
    assert re.search(r"broken\.py, line 1: ModuleNotFoundError", ran.stderr)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('@register("bad")\ndef oops(:\n', "bad.py, line 2: SyntaxError"),
        (
            'import not_installed\n@register("bad")\nclass Bad: ...',
            "bad.py, line 1: ModuleNotFoundError: No module named",
        ),
        ('import sys\nsys.exit(1)\n@register("bad")\nclass Bad: ...', "bad.py, line 2: SystemExit"),
        (
            'from coinbench import *\n@register("bad")\n@register("ridge")\nclass Bad(Forecaster): ...',
            "bad.py, line 3: the name 'ridge' is taken by Ridge (built in)",
        ),
    ],
)
def test_a_plugin_that_cannot_load_gets_one_message_and_the_others_still_run(source, message, capsys):
    write_plugin("good", LAST_CLOSE)
    Path("forecasters/bad.py").write_text(source)

    results = evaluate_suite(write_suite([write_coin("coin", market()[0])], forecasters=["bad", "good", "ridge"]))

    assert {key[1]: own.status for key, own in results.items()} == {
        "naive": "ok",
        "bad": "failed",
        "good": "ok",
        "ridge": "ok",
    }
    assert message in results["coin", "bad", "none"].reason
    assert capsys.readouterr().err.count(message) == 1


@pytest.mark.slow
def test_local_files_import_each_other_hide_no_library_and_are_reloaded_when_edited():
    write_plugin(
        "mine", "def predict(self, history, horizon):\n    from parts.sizes import SIZE\n    return [SIZE]", "numpy.py"
    )
    Path("forecasters/parts").mkdir()
    Path("forecasters/parts/__init__.py").touch()
    suite = write_suite([write_coin("coin", market()[0])], forecasters=["mine"])
    for size in (1, 2):
        Path("forecasters/parts/sizes.py").write_text(f"SIZE = {size}")
        assert set(coinbench.run(suite, jobs=2).predictions.query("forecaster == 'mine'")["forecast"]) == {size}


def test_in_a_checkout_local_files_keep_their_names_and_the_built_ins_stay_built_in(monkeypatch):
    write_plugin("mine", LAST_CLOSE)
    Path("forecasters/coinbench_forecasters").mkdir()
    Path("forecasters/coinbench_forecasters/__init__.py").touch()
    monkeypatch.syspath_prepend("forecasters")
    assert registry.forecasters()["mine"].__module__ == "mine"
    assert list(local_code.current()) == ["mine"]


@pytest.mark.slow
def test_a_plugin_that_imports_torch_late_is_seeded_from_its_first_fit():
    body = "def fit(self, history, horizon):\n    import torch\n    self.draw = 1 + torch.rand(1).item()\n"
    write_plugin("late", body + "def predict(self, history, horizon):\n    return [self.draw]")
    forecasts = coinbench.run("simulated-noise", forecasters="late", trials=0, seeds=1).predictions

    import torch

    torch.manual_seed(0)
    assert set(forecasts.query("forecaster == 'late'")["forecast"]) == {1 + torch.rand(1).item()}


class Honest(Forecaster):
    def predict_many(self, history, origins, horizon):
        return np.repeat(history.bars[["close"]].to_numpy()[origins], horizon, axis=1)


def scaled(factor):
    return lambda self, history, origins, horizon: (
        Honest.predict_many(self, history, origins, horizon) * factor(history, origins)
    )


def by_sentiment(history, origins):
    return 1 + history.sentiment.to_numpy()[origins] / 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "broken"),
    [
        ({"predict_many": scaled(lambda *_: np.nan)}, "gives finite prices in the right shape: .* is nan"),
        ({"predict_many": scaled(lambda *_: 1e-4)}, "gives finite prices in the right shape: .* about 0.0001 times"),
        (
            {"predict_many": lambda self, history, origins, horizon: history.bars[["close"]].iloc[origins]},
            "forecasts 3 bars",
        ),
        ({"predict_many": scaled(lambda history, _: 1 + history.bars["close"].mean() / 1e4)}, "does not look ahead"),
        ({"predict_many": scaled(lambda *_: np.random.default_rng().uniform(0.99, 1))}, "repeats itself"),
        (
            {"fit": lambda self, history, horizon: history.bars.insert(0, "mine", 1.0)},
            "leaves its inputs unchanged: fit",
        ),
        ({"__init__": lambda self: None, "__annotations__": {"size": int}, "size": 1}, "can be made from its"),
        (
            {"predict_many": scaled(lambda _, origins: 1 + np.arange(len(origins))[:, None] / 1e3)},
            "forecasts an origin alike",
        ),
        ({"uses_sentiment": "optional"}, "uses the sentiment that it declares"),
        ({"uses_sentiment": "required", "predict_many": scaled(by_sentiment)}, "copes with missing sentiment"),
        (
            {
                "uses_sentiment": "optional",
                "predict_many": scaled(lambda *given: np.nan_to_num(by_sentiment(*given), nan=1)),
            },
            "runs without sentiment too",
        ),
    ],
)
def test_check_names_the_one_breach_and_its_fix(body, broken):
    with pytest.raises(ContractError, match=f"^FAILED  {broken}.*\n +Fix: .*$"):
        coinbench.check(type("Mine", (Honest,), body))


def test_the_check_command_exits_with_1_on_a_breach():
    write_plugin("mine", "def predict(self, history, horizon):\n    return 1 / 0")
    checked = cli("check", "mine")
    assert checked.returncode == 1
    assert re.search(r'ZeroDivisionError.*mine\.py", line 8', checked.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["past covariates", "future covariates", "a local model"])
def test_every_kind_of_darts_model_finds_a_planted_effect_without_seeing_the_future(kind):
    @register("adapted")
    class Adapted(DartsForecaster):
        uses_sentiment = "required"

        def build(self, horizon):
            from darts.models import ARIMA, LinearRegressionModel

            if kind == "past covariates":
                return LinearRegressionModel(lags=1, lags_past_covariates=1, output_chunk_length=horizon)
            if kind == "future covariates":
                return LinearRegressionModel(lags=1, lags_future_covariates=[0])
            return ARIMA(0, 0, 0)

    result = evaluate_suite(write_suite([write_coin("coin", *market(correlation=0.9))], forecasters=["adapted"]))
    assert result["coin", "adapted", "mood"].status == "ok"
    assert skill(result["coin", "adapted", "mood"]) > 0.3


GUIDE = re.findall(
    r"```python\n# (forecasters/\w+\.py)\n(.*?)```", (DOCS / "plugins.md").read_text(encoding="utf-8"), re.S
)


@pytest.mark.parametrize(("file", "source"), GUIDE, ids=[file for file, _ in GUIDE])
def test_each_example_in_the_guide_keeps_the_contract(file, source):
    Path(file).parent.mkdir()
    Path(file).write_text(source)
    [name] = re.findall(r'@register\("(.*)"\)', source)
    params = {"epochs": 2} if hasattr(registry.forecasters()[name], "epochs") else {}
    assert coinbench.check(name, **params) is None


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["gaussian", "quantile", "sampled"])
def test_a_darts_model_with_a_likelihood_is_scored_by_its_mean_and_its_own_quantiles(kind):
    @register("likely")
    class Likely(DartsForecaster):
        def build(self, horizon):
            from darts.models import BlockRNNModel, LinearRegressionModel
            from darts.utils.likelihood_models.torch import GaussianLikelihood

            if kind == "gaussian":
                options = {"n_epochs": 4, "optimizer_kwargs": {"lr": 0.02}, "hidden_dim": 4, "random_state": 0}
                return BlockRNNModel(2, horizon, likelihood=GaussianLikelihood(), **options)
            chunk, levels = horizon if kind == "quantile" else 1, [0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99]
            return LinearRegressionModel(1, output_chunk_length=chunk, likelihood="quantile", quantiles=levels)

    bars = market(days=500)[0]
    history, origins = replace(history_of(days=500), sentiment=None), range(399, 498)
    outcome = run_task(Task(Likely, {}, 0, history, origins, 2))

    returns = np.log(outcome.forecasts / bars["close"].to_numpy()[origins, None, None])
    assert returns[..., 0].std() < 0.2 * 0.03
    np.testing.assert_allclose((returns[..., -1] - returns[..., 1]).mean(axis=0), 3.29 * 0.03 * np.sqrt([1, 2]), 0.2)
