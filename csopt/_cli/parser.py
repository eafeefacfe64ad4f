"""The commands, their flags and their help."""

import argparse
import textwrap
from itertools import groupby
from typing import Any, NoReturn

from csopt._base.errors import choices_hint
from csopt._base.registry import GROUPS
from csopt._base.version import VERSION
from csopt._base.wording import redact
from csopt._cli import exits
from csopt._cli.schema import key_types

COMMANDS = {
    "run": ("[KEY=VALUE ...]", "tune a model, or with -m a sweep of them"),
    "predict": ("RUN FILE [KEY=VALUE ...]", "decide for each row of a file"),
    "evaluate": ("RUN FILE [KEY=VALUE ...]", "score a saved model on labelled rows"),
    "monitor": ("RUN FILE [KEY=VALUE ...]", "compare unlabelled rows with the training rows"),
    "refit": ("RUN [FILE ...] [KEY=VALUE ...]", "train a run's chosen settings on other rows"),
    "features": ("RUN FILE [KEY=VALUE ...]", "write rows with the summaries of their past"),
    "compare": ("OLD NEW FILE [KEY=VALUE ...]", "judge a new model against the one in use"),
    "backtest": ("RUN FILE ... [KEY=VALUE ...]", "replay the past, to see how often to refit"),
    "export": ("RUN [KEY=VALUE ...]", "write a model as SQL, for ONNX, or without its rows"),
    "baseline": ("RUN NAME", "save one of a run's baselines as a model of its own"),
    "report": ("FOLDER ...", "rebuild a run's report, or compare several runs"),
    "ui": ("[RUN]", "serve the MLflow UI on this machine"),
    "plugins": ("", "list the backends, losses, feature steps, measures and strategies"),
}
_COLUMNS: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
_LOG: dict[str, Any] = {"action": "store_true", "help": "log to MLflow, as the tracking.* keys say"}
_EXAMPLES = """\
examples:
  csopt run dataset=german
  csopt run dataset.path=loans.csv dataset.target=status dataset.positive=bad costs.fn=5 costs.fp=1
  csopt run dataset=abalone12 task=fmeasure backend=svm strategy=cone
  csopt run -m dataset=german,contraceptive backend=linear,xgboost
  csopt predict RUN new.csv -o decisions.csv costs.fn=20
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, usage: str, description: str, epilog: str) -> None:
        super().__init__(
            prog,
            f"{prog} {usage}",
            description,
            epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.add_argument("-V", "--version", action="version", version=f"csopt {VERSION}")
        self.add_argument("--debug", action="store_true", help="show tracebacks and all warnings")

    def error(self, message: str) -> NoReturn:
        text = f"{exits.PREFIX}{redact(message).rstrip('.')}. See `{self.prog} --help`.\n"
        self.exit(exits.BAD_INPUT, text)


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    """Flags may stand anywhere, before the command too."""
    command = next((argument for argument in arguments if argument in COMMANDS), None)
    if command is None:
        _without_command(arguments)
    rest = list(arguments)
    rest.remove(command)
    parser = command_parser(command)
    options = parser.parse_intermixed_args(["--help"] if rest == ["help"] else rest)
    options.command = command
    return options


def _without_command(arguments: list[str]) -> NoReturn:
    listed = "".join(f"  {name:<10}{purpose}\n" for name, (_, purpose) in COMMANDS.items())
    description = f"Tune classifiers whose mistakes have prices.\n\ncommands:\n{listed}"
    epilog = f"{_EXAMPLES}\n`csopt COMMAND --help` tells more."
    parser = _Parser("csopt", "COMMAND [ARGUMENT ...]", description, epilog)
    _, words = parser.parse_known_args(arguments)
    if words in ([], ["help"]):
        parser.print_help()
        parser.exit()
    if any("=" in word for word in words):
        parser.error(f"A command is missing. Did you mean `csopt run {' '.join(words)}`?")
    parser.error(f"There is no command {words[0]!r}. {choices_hint(words[0], COMMANDS)}")


def command_parser(command: str) -> _Parser:
    usage, purpose = COMMANDS[command]
    epilog = {
        "run": f"{_keys()}\n{_EXAMPLES}",
        "predict": _keys("costs", "decide", "reasons"),
        "evaluate": _keys("costs", "decide", "baseline", "report"),
        "export": _keys("costs", "decide", "reasons"),
        "monitor": _keys("report"),
        "compare": _keys("costs", "decide", "report"),
        "refit": _keys("costs", "decide", "baseline", "report", "reasons"),
    }.get(command, "")
    description = f"{purpose[0].upper()}{purpose[1:]}."
    parser = _Parser(f"csopt {command}", f"[OPTION ...] {usage}", description, epilog)
    add = parser.add_argument
    if usage:
        add("words", nargs="*", default=[], help=argparse.SUPPRESS)
    if command not in ("run", "baseline", "report", "ui", "plugins"):
        where = "TABLE" if command == "export" else "FILE"
        add("--history", metavar=where, help="earlier rows, for a model that uses the past")
        add(
            "--events",
            action="append",
            default=[],
            metavar=f"NAME={where}",
            help="a table of its events",
        )
    if command == "features":
        add("-o", "--output", metavar="FILE", help="CSV or Parquet; standard output by default")
    elif command == "run":
        add("-m", "--multirun", action="store_true", help="run every combination of KEY=A,B")
        add(
            "--config-dir",
            "-cd",
            action="append",
            default=[],
            metavar="DIR",
            help="a folder of your own config groups, such as DIR/dataset/NAME.yaml",
        )
        add("--config", "--config-name", metavar="FILE", help="a YAML file of settings")
        add("--cfg", action="store_true", help="print the config and run nothing")
    elif command == "predict":
        add("-o", "--output", metavar="FILE", help="CSV or Parquet; standard output by default")
        add("--id", **_COLUMNS, help="copy a column to the output")
        add("--reasons", type=int, metavar="N", help="add each row's N main reasons")
    elif command == "evaluate":
        add("-o", "--output", metavar="FILE", help="also write the scores as JSON")
        add("--by", **_COLUMNS, help="give each of its slices' scores and impact ratio")
        add("--log", **_LOG)
    elif command == "monitor":
        add("-o", "--output", metavar="FILE", help="write JSON, and a page of the same name")
        add("--by", **_COLUMNS, help="give each of its slices' decisions and impact ratio")
        add("--reference", metavar="FILE", help="compare with these rows instead")
        add("--strict", action="store_true", help="exit with 1 if there is an alert")
        add("--log", **_LOG)
    elif command == "refit":
        add("-o", "--output", metavar="NEW_RUN", help="a new folder; by default one under runs/")
    elif command == "compare":
        add("-o", "--output", metavar="FILE", help="write JSON, and a page of the same name")
        add("--by", **_COLUMNS, help="compare on each of its slices")
        add("--strict", action="store_true", help="exit with 1 unless the new model wins")
        add("--alias", metavar="MODEL@ALIAS", help="point it at the winner, in MLflow's registry")
        add("--log", **_LOG)
    elif command == "backtest":
        add("--every", required=True, metavar="PERIOD", help="a length: 30d, 2w, 3M, 1Q or 1y")
        add(
            "--start",
            metavar="TIME",
            help="the first period's start; by default after a third of the rows",
        )
        add("-o", "--output", metavar="FILE", help="write JSON, and a page of the same name")
        add("--log", **_LOG)
    elif command == "export":
        add("-o", "--output", metavar="FILE", help="SQL goes to standard output by default")
        add("--format", help="sql, onnx or csopt; by default as FILE ends")
        add("--dialect", help="sqlite, postgres or duckdb")
        add("--table", help="the table or view that the query reads")
        add("--schema", help="the table's schema")
        add("--id", **_COLUMNS, help="copy a column to the query's result")
        add("--reasons", type=int, metavar="N", help="add a scorecard's N main reasons")
        add("--column", **_COLUMNS, help="a column as it is spelt there")
    elif command == "baseline":
        add("-o", "--output", metavar="MODEL", help="a new folder, or a .csopt file")
    elif command == "report":
        add("-o", "--output", metavar="FILE", help="where to write the page")
    elif command == "ui":
        add("--uri", help="the MLflow store; by default the run's, or the one that runs use")
        add("-p", "--port", type=int, default=5000, help="the port; 5000 by default")
    return parser


def _keys(*sections: str) -> str:
    lines = ["keys:"]
    for section, keys in groupby(key_types(), lambda key: key.partition(".")[0]):
        if section in sections or not sections:
            names = [f"{section}=NAME", f"{section}.PARAM"] if section in GROUPS else list(keys)
            if section in ("dataset", "task", "search", "tracking"):
                names.insert(0, f"{section}=NAME")
            lines += textwrap.wrap(
                "  ".join(names), 98, initial_indent="  ", subsequent_indent="    "
            )
    return "\n".join(lines) + "\n"
