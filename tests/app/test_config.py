import ast
import inspect
import itertools
import math
import os
import textwrap
from pathlib import Path

import numpy as np
import pytest
import yaml
from hydra.core.config_store import ConfigStore

import modelspec
from modelspec.app.composing import CONF, GROUP_FOLDERS, Composer
from modelspec.app.grid import as_plain
from modelspec.app.job import Job
from modelspec.app.planning import plan
from modelspec.app.tracking import Tracking
from modelspec.core import registry

COMPONENTS = {
    f"{folder}/{kind}": component
    for group, folder in GROUP_FOLDERS.items()
    for kind, component in registry.GROUPS[group].items()
    if component.__module__.startswith("modelspec.")
}
PLUGIN = """
from modelspec.objective.losses.norms import Power

class Even(Power, kind="even"):
    half: int = 2

    @property
    def degree(self):
        return 2.0 * self.half

    def expression(self, r, w):
        return w @ r ** (2 * self.half)
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_components_and_yaml_files_pair_up():
    files = [file for folder in GROUP_FOLDERS.values() for file in (CONF / folder).glob("*.yaml")]
    assert {file.relative_to(CONF).with_suffix("").as_posix() for file in files} == set(COMPONENTS)


@pytest.mark.parametrize("option", COMPONENTS)
def test_a_yaml_file_has_the_keys_and_the_defaults_of_its_class(option):
    component, shown = COMPONENTS[option], yaml.safe_load((CONF / f"{option}.yaml").read_text())
    fields = component.model_fields
    assert set(shown) == {"kind", *fields}
    required = {name: "???" for name, field in fields.items() if field.is_required()}
    defaults = component.model_construct(**required).as_dict()
    if "family" in shown:
        defaults["family"] = {"kind": defaults["family"]["kind"]}
    assert shown == defaults


def test_the_root_config_has_the_defaults_of_a_job():
    (composed,) = Composer([], "config", [], sweeps=False).jobs()
    assert set(composed.config) == set(Job.model_fields)
    assert Job.checked(composed.config).as_dict() == Job().as_dict()


@pytest.mark.parametrize("study", sorted(file.stem for file in (CONF / "experiment").iterdir()))
def test_every_study_composes(study):
    (planned,) = plan(Composer([], "config", [f"experiment={study}"], sweeps=False)).jobs
    assert planned.job.task.kind == "analyze"


def test_every_setting_has_a_docstring():
    documented = set()
    settings = {(c, name) for c in (*COMPONENTS.values(), Tracking) for name in c.model_fields}
    for owner in {base for c, _ in settings for base in c.__mro__}:
        if owner.__module__.startswith("modelspec."):
            body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0].body
            for field, after in itertools.pairwise(body):
                if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                    documented.add((owner, field.target.id))
    bare = [(c, n) for c, n in settings if not any((b, n) in documented for b in c.__mro__)]
    assert sorted(f"{c.__name__}.{name}" for c, name in bare) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("los=l1", 'los: no such setting. Did you mean "loss"?'),
        ("loss=hubr", 'loss: no option "hubr". Did you mean "huber"?'),
        ("loss=lp loss.p=0.5", "loss.p: got 0.5; it must be greater than or equal to 1."),
        ("+loss.größe=1", "loss.größe: no such setting"),
        ("data.target=y", "It is a setting of data=file."),
        ("data=file", "data.path: this setting needs a value."),
        ("loss=l1,l2", "add -m"),
        ("rank_by=test_mae", "rank_by: only a sweep takes it."),
        ("hydra/launcher=joblib", "hydra/launcher: only a sweep takes it."),
        ("task=ui loss=l1", "loss: task=ui would ignore it."),
        ("task=analyze evaluation=kfold", "evaluation: task=analyze would ignore it."),
        ("task=log resume=true", "resume: task=log would ignore it."),
        ("task=export task.model=a task.output=b.c basis/family=rbf", "basis/family: task=export"),
        ("task=predict task.model=a data.path=b data.missing=drop", "data.missing: task=predict"),
        ("hydra.run.dir=out", "hydra.run.dir: Hydra's output folders are not used."),
        ("hydra.job.chdir=true", "hydra.job.chdir: Hydra's output folders are not used."),
        ("-m hydra.sweep.dir=out seed=1,2", "Set tracking.dir."),
        ("+hydra.callbacks.a._target_=b", "callbacks are not called"),
        ("hydra/job_logging=default", "it would change nothing"),
        ("--cfg hydra", "key=value"),
        ("-m loss=lp loss.p=interval(1,2)", "loss.p: an interval needs a sweeper"),
        ("-m seed=range(200) data.size=range(10,100)", "more than 10,000 jobs"),
        ("rank_by=test_rms", 'rank_by: no metric "test_rms". Did you mean "test_rmse"?'),
        ("constraints={a}", "constraints: a dictionary is written"),
        ("data=file data.path=a data.test_path=b evaluation=kfold", "would ignore data.test_path"),
        ("loss={kind:lp}", "loss: name an option"),
        ("tracking.experiment=", "the text should have at least 1 character."),
        ("=3", "key=value"),
        ("--seed 3", "key=value"),
        ("-cn nowhere/study.yaml", '--config-name: there is no file "nowhere/study.yaml"'),
        ("-cd nowhere", "--config-dir: there is no folder nowhere."),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(console, arguments, message):
    assert message in console.refusal(*arguments.split())
    assert not list(Path().iterdir())
    assert not console.logged


def test_the_working_folder_can_be_named_in_a_file_and_on_the_command_line(console, line):
    path = "${hydra:runtime.cwd}/line.csv"
    write("study.yaml", f"data: {{kind: file, path: '{path}', target: y}}\nbasis: linear")
    for start in (["-cn", "study.yaml"], [f"data.path={path}", *line[2:]]):
        records = [console.record(*start), *console.records("-m", *start, "seed=0,1")]
        assert {r["config"]["data"]["path"] for r in records} == {str(Path.cwd() / "line.csv")}


def test_a_job_sees_hydras_values_for_itself_and_one_time_for_all(console):
    name = "name=${hydra:job.num}-${hydra:runtime.choices.loss}-${now:%f}"
    configs = yaml.safe_load_all(console.run("-m", "loss=l1,l2", "seed=0,1", name, "--cfg"))
    names = [config["name"].split()[0].rpartition("-") for config in configs]
    assert [start for start, _, _ in names] == ["0-l1", "1-l1", "2-l2", "3-l2"]
    assert len({moment for _, _, moment in names}) == 1


def test_a_job_gets_the_variables_that_hydra_sets(console, monkeypatch):
    monkeypatch.setattr(
        Tracking, "log", lambda self, entry: os.environ["TOKEN"] + entry.tags["command"]
    )
    record = console.record("basis=linear", "+hydra.job.env_set.TOKEN=s3cret")
    assert record["run_id"].startswith("s3cret")
    assert record["run_id"].count("s3cret") == 1


def test_a_components_own_types_say_which_settings_are_text(console):
    config = yaml.safe_load(
        console.run("--cfg", "basis.by=2020", "data=file", "data.path=1e3", "data.sheet=2")
    )
    assert (config["basis"]["by"], config["data"]["sheet"]) == ("2020", 2)
    assert config["data"]["path"].endswith("/1e3")


@pytest.mark.parametrize(
    "sweep",
    [
        "basis=kernel,tensor basis/family=polynomial,rbf loss=l1,lp loss.p=3,4",
        "seed=1,2 loss=mine,l1 basis=linear,kernel basis.inputs=[a],[a,b]",
        "experiment=degree,noise data.size=20,30 basis=additive,tensor",
        "basis=kernel basis.width=1,2 basis.width.a=3 constraints.größe=convex,concave",
        "-cn my/study.yaml seed=3,4 loss=l1,l2",
    ],
)
def test_a_sweeps_configs_are_those_that_hydra_composes_one_by_one(console, sweep):
    write(
        "my/loss/mine.yaml",
        "# @package _global_\nloss: {kind: l2}\nbasis: {inputs: [c]}\nintercept: false",
    )
    write("my/study.yaml", "data: {size: '${seed}'}\nname: '${loss.kind}'")
    words = sweep.split()
    name, overrides = (words[1], words[2:]) if words[0] == "-cn" else ("config", words)
    composer = Composer([Path("my")], name, overrides, sweeps=True)
    jobs = composer.jobs()
    assert len({str(job.overrides) for job in jobs}) == math.prod(
        len(values.replace("[a,b]", "x").split(",")) for values in composer.axes.values()
    )
    for job in jobs:
        assert job.config == as_plain(
            composer.loader.load_sweep_config(composer.root, job.overrides)
        )


def test_a_thousand_jobs_take_few_compositions(monkeypatch):
    sweep = ["basis=linear,additive,kernel,tensor", "loss=l1,l2,lp,linf,huber", "seed=range(50)"]
    composer, composed = Composer([], "config", sweep, sweeps=True), []
    compose = composer.loader.load_sweep_config
    monkeypatch.setattr(
        composer.loader, "load_sweep_config", lambda *a: composed.append(a) or compose(*a)
    )
    assert len(plan(composer).jobs) == 1_000
    assert len(composed) < 4 + 5


def test_a_users_own_option_and_study(console):
    write("my/loss/cubic.yaml", "kind: lp\np: 3")
    write("my/loss/l1.yaml", "kind: linf")
    write("my/study.yaml", "defaults: [config, {override loss: cubic}, _self_]\nseed: 7")
    for start in ("-cd my loss=cubic seed=7", "-cd my -cn study", "-cn my/study.yaml"):
        config = yaml.safe_load(console.run(*start.split(), "--cfg"))
        assert (config["loss"], config["seed"]) == ({"kind": "lp", "p": 3}, 7)
        assert console.err.count("l1.yaml is ignored") == 1


def test_plain_settings_replace_the_defaults_and_give_way_to_the_command_line(console):
    write("config.yaml", "basis: kernel\nloss: {kind: lp, p: 3}\ndata: {size: 50}")
    config = yaml.safe_load(console.run("-cn", "config.yaml", "loss=l1", "basis.width=2", "--cfg"))
    assert config["loss"] == {"kind": "l1"}
    assert (config["basis"]["kind"], config["basis"]["width"]) == ("kernel", 2)
    assert (config["data"]["kind"], config["data"]["size"]) == ("synthetic", 50)


@pytest.mark.parametrize("text", ["a: [", "- 1", "loss: {kind: lp, q: 3}", "seed: ${nothing}"])
def test_a_broken_file_is_a_mistake(console, text):
    write("study.yaml", text)
    assert console.refusal("-cn", "study.yaml")


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(40))
TOO_LARGE = {
    "deep": ("a: " + "[" * 9_999 + "]" * 9_999, "line 1: a config may have at most 20 levels"),
    "aliases": (ALIASES, "line 15: a config may have at most 20 levels, and 50,000 values"),
    "alias in itself": ("a: &a [*a]", "once its aliases are expanded"),
    "long": ("1.5,2.5\n" * 300_000, "at most 2,000,000 bytes"),
}


@pytest.mark.parametrize("case", TOO_LARGE)
@pytest.mark.parametrize("start", ["-cn my/loss/large.yaml", "-cd my loss=large"])
def test_a_file_past_the_limits_is_refused(console, case, start):
    text, message = TOO_LARGE[case]
    write("my/loss/large.yaml", text)
    assert message in console.refusal(*start.split())


def test_aliases_work_and_a_file_that_is_not_used_is_not_judged(console):
    write("my/loss/large.yaml", ALIASES)
    write("my/study.yaml", "defaults: [config, _self_]\nseed: &n 70\ndata: {size: *n}")
    assert yaml.safe_load(console.run("-cn", "my/study.yaml", "--cfg"))["data"]["size"] == 70


def test_a_study_that_includes_itself_is_refused(console):
    write("study.yaml", "defaults: [study, _self_]")
    assert "nested too deeply" in console.refusal("-cn", "study.yaml")


def test_a_users_own_loss_comes_through_an_entry_point(console, line, monkeypatch):
    write("site/even_loss.py", PLUGIN)
    write("site/even-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: even\nVersion: 1")
    write("site/even-1.dist-info/entry_points.txt", "[modelspec.components]\neven = even_loss")
    monkeypatch.syspath_prepend(Path("site").resolve())
    monkeypatch.setitem(registry.GROUPS, "loss", dict(registry.GROUPS["loss"]))
    monkeypatch.setitem(ConfigStore.instance().repo, "loss", {})
    registry.load_plugins.cache_clear()
    x = np.arange(10.0)
    own, known = (
        modelspec.fit(x, np.exp(x / 3), basis="linear", loss=loss).coefficients
        for loss in ("even", {"kind": "lp", "p": 4})
    )
    assert own == pytest.approx(known)
    own = console.record(*line, "loss=even", "loss.half=3")["metrics"]["objective"]
    assert own == pytest.approx(
        console.record(*line, "loss=lp", "loss.p=6")["metrics"]["objective"]
    )
