"""Sweeper plugins. Optuna's needs an environment of its own, where `.ci/run optuna` tries it."""

import sys
from pathlib import Path
from types import ModuleType

import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

SEARCH = ["-m", "hydra/sweeper=ends"]


class Ends(Sweeper):
    """Tries the start of each interval, and then its end."""

    __module__ = "hydra_plugins.ends"  # Hydra takes plugins from nowhere else
    values = []  # noqa: RUF012

    def __init__(self, direction, params):
        self.params = params or {}

    def setup(self, **parts):
        self.launcher = Plugins.instance().instantiate_launcher(**parts)

    def sweep(self, arguments):
        arguments = [*(f"{key}={value}" for key, value in self.params.items()), *arguments]
        for number, side in enumerate(["start", "end"]):
            overrides = [
                f"{one.get_key_element()}={getattr(one.value(), side)}"
                if one.is_interval_sweep()
                else one.input_line
                for one in OverridesParser.create().parse_overrides(arguments)
            ]
            self.values += [job.return_value for job in self.launcher.launch([overrides], number)]


@pytest.fixture(autouse=True)
def _plugin(monkeypatch):
    module = ModuleType(Ends.__module__)
    module.Ends = Ends
    monkeypatch.setitem(sys.modules, module.__name__, module)
    Plugins.instance().register(Ends)
    config = {"_target_": "hydra_plugins.ends.Ends", "direction": "minimize", "params": None}
    ConfigStore.instance().store("ends", config, group="hydra/sweeper")
    monkeypatch.setattr(Ends, "values", [])


@pytest.mark.parametrize(
    ("settings", "metric"),
    [
        ("loss=l1 penalty=ridge penalty.strength=interval(0.1,10)", "test_mae"),
        ("loss=lp loss.p=interval(1.5,3)", "generalization_error"),
        ("loss=lp loss.p=interval(1.5,3) rank_by=test_max", "test_max"),
    ],
)
def test_each_job_returns_the_metric_that_ranks_it(console, line, settings, metric):
    result = console.ranking(*SEARCH[1:], *line, *settings.split())
    assert Ends.values == [entry.metrics[metric] for entry in console.logged]
    assert (result["metric"], result["best"]["value"]) == (metric, min(Ends.values))
    assert [entry.parent_id for entry in console.logged] == ["f" * 32] * 2
    assert sorted(path.name for path in Path().iterdir()) == ["line.csv", "runs"]


def test_a_study_can_declare_its_search_and_resume_it(console):
    Path("study.yaml").write_text(
        "defaults: [config, {override hydra/sweeper: ends}, _self_]\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {data.noise_sd: 'interval(0.1,0.2)'}}}"
    )
    names = [record["name"] for record in console.records("-cn", "study.yaml")]
    assert names == ["additive-l2 noise_sd=0.1", "additive-l2 noise_sd=0.2"]
    assert "2 runs had finished before" in console.run("-cn", "study.yaml", "resume=true")
    assert Ends.values[:2] == Ends.values[2:]


def test_a_search_that_fails_keeps_what_it_did_and_shows_no_password(console, line, dead_server):
    search = [*line, "evaluation=holdout", "evaluation.share=interval(0.2,0.999)"]
    report = console.run(*SEARCH, *search, f"tracking.uri={dead_server}", status=1)
    assert report.startswith("1 run, ranked by")
    assert "too few distinct rows" in console.err
    assert "hunter" not in console.err + report
    assert console.sweeps[-1].status == "FAILED"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("rank_by=test_r2 data.noise_sd=interval(0,1)", "for test_r2, it must be maximize"),
        ("loss=l1 loss.p=interval(1,2)", "loss.p: no such setting"),
        ("task=suggest data.noise_sd=interval(0,1)", "task=suggest has no metric"),
    ],
)
def test_a_search_is_checked_before_it_starts(console, settings, message):
    assert message in console.refusal(*SEARCH, *settings.split())
    assert not list(Path().iterdir())
