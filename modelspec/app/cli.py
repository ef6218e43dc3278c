"""The command line."""

import argparse
import gc
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from modelspec.app import release
from modelspec.app.layout import say
from modelspec.app.tracking.connection import environment
from modelspec.app.tracking.passwords import redact_all
from modelspec.app.tracking.signals import interrupting
from modelspec.core.errors import ConfigError, ModelspecError

INTERRUPTED = 130
_VARIABLE = re.compile(r"(env_set[^=]*=).*", re.DOTALL)  # its value may be a token

HELP = """\
Learn a function from examples: declare a basis, a loss and a solver, and compare runs in MLflow.

usage: python -m modelspec [-m] [group=option ...] [setting=value ...]

examples:
  python -m modelspec basis=kernel loss=linf
  python -m modelspec -m basis=tensor,additive,kernel loss=l1,l2,linf
  python -m modelspec data=file data.path=cars.csv data.target=dist basis=auto
  python -m modelspec basis=additive basis/family=polynomial basis.family.degree=2 loss=l1
  python -m modelspec task=predict task.model=RUN_ID data=file data.path=new.csv task.output=out.csv
  python -m modelspec task=export task.model=RUN_ID task.output=curve.c
  python -m modelspec task=ui

groups and their options, the default first:
{groups}

other settings:
  constraints.NAME=increasing   or decreasing, convex, concave
  intercept=false  seed=1  report=json  rank_by=test_max  resume=true  name=TEXT
  tracking.dir=runs  tracking.uri=http://HOST:5000  tracking.experiment=NAME

flags:
  -m,  --multirun         sweep over the values with commas between them
  -c,  --cfg              show the chosen options' settings, and run nothing
  -cd, --config-dir DIR   look for options in your own YAML files too
  -cn, --config-name FILE start from your own config, or from a run's resolved.yaml
  -h,  --help             this page;  --version"""


def command() -> int:
    """`main`, for a process of its own. Imports make many lasting objects, and little garbage."""
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()  # or the interpreter would search them all once more as it exits


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0, or 2 for a mistake in the config or the data, or else 1."""
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="replace")  # a console may lack "±"
    try:
        with interrupting():
            return _run(sys.argv[1:] if arguments is None else arguments)
    except (ModelspecError, OSError) as error:
        from modelspec.app.running import explain, status_of

        print(redact_all(explain(error)), file=sys.stderr)
        return status_of(error)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. Settings are written key=value; --help lists the flags.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("modelspec", "%(prog)s --help", add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("--version", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", nargs="?", const="job")
    parser.add_argument("-cd", "--config-dir", "-cp", "--config-path", type=Path, action="append")
    parser.add_argument("-cn", "--config-name", default="config")
    return parser


def _run(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    if options.version:
        say(f"modelspec {release.version()}")
        return 0
    from modelspec.app import composing, planning, running

    folders, name = options.config_dir or [], options.config_name
    # `--cfg loss=l1` has no "job" after the flag, which then swallows the first override.
    swallowed = [options.cfg] * (options.cfg not in (None, "job"))
    composer = composing.Composer(folders, name, swallowed + options.overrides, options.multirun)
    if options.help:
        groups = composer.groups()
        say(HELP.format(groups="\n".join(f"  {g:14}{', '.join(o)}" for g, o in groups.items())))
        return 0
    plan = planning.plan(composer)
    if options.cfg:
        say("---\n".join(composing.as_yaml(one.job.shown()) for one in plan.jobs).rstrip())
        return 0
    safe = (_VARIABLE.sub(r"\1***", redact_all(argument)) for argument in arguments)
    command = shlex.join(["python", "-m", "modelspec", *safe])
    with environment(composer.environment):
        if not composer.sweeps:
            return running.run_alone(plan.jobs[0].job, command)
        from modelspec.app.sweeps.strategies import run_sweep

        return run_sweep(composer, plan, command)
