"""Prints specs/volatility.jsonl: the plugins, options and columns of the Volatility that this Python has.

Also offered under the Volatility Software License 1.0; see NOTICE.
"""

import ast
import inspect
import json
import logging
import operator
import runpy
import textwrap
import warnings
from pathlib import Path
from typing import Any, Dict, List, NoReturn, Tuple
from unittest import mock

import volatility3.plugins
from volatility3 import framework
from volatility3.framework import constants, interfaces, renderers
from volatility3.framework.configuration import requirements

PATCHES = Path(__file__).parents[2] / "runtime/forensics/volatility/worker/patches.py"


class Columns(BaseException):
    """Ends a run as soon as it names its columns."""


def stop_at_columns(_grid: Any, columns: List[Tuple[str, type]], *_rest: Any, **_named: Any) -> NoReturn:
    raise Columns([name for name, _type in columns])


def columns_of(plugin: Any, options: List[Any]) -> List[str]:
    """Columns are known only once a plugin runs, so it runs on a mock."""
    config = {requirement.name: "mock" for requirement in plugin.get_requirements()}
    config.update({option.name: option.default for option in options})
    instance = type(plugin.__name__, (plugin,), {"config": config, "context": mock.MagicMock()})
    instance = object.__new__(instance)
    instance._context, instance._config_path, instance._progress_callback = instance.context, "mock", None
    try:
        with mock.patch.object(renderers.TreeGrid, "__init__", stop_at_columns):
            instance.run()
    except Columns as found:
        return found.args[0] + getattr(plugin, "added_columns", [])
    except (Exception, SystemExit):
        pass
    return columns_in_source(plugin)


def columns_in_source(plugin: Any) -> List[str]:
    """For the few that read memory first: the first list of (name, type) pairs in `run`."""

    def is_column(node: ast.AST) -> bool:
        return isinstance(node, ast.Tuple) and len(node.elts) == 2 and isinstance(node.elts[0], ast.Constant)

    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(plugin.run)))):
        if isinstance(node, ast.List) and node.elts and all(map(is_column, node.elts)):
            return [column.elts[0].value for column in node.elts]
    return []


def describe(name: str, plugin: Any) -> Dict[str, Any]:
    settable = (interfaces.configuration.SimpleTypeRequirement, requirements.ListRequirement, requirements.ChoiceRequirement)
    options = [option for option in plugin.get_requirements() if isinstance(option, settable)]
    return {
        "plugin": name,
        "options": [option.name for option in options],
        "columns": columns_of(plugin, options),
    }


def under_new_name(plugin: Any) -> Any:
    """Only its declaration says what replaces a plugin that was renamed."""
    if not any(base.__name__ == "PluginRenameClass" for base in plugin.__mro__):
        return plugin
    declaration = ast.parse(inspect.getsource(plugin)).body[0]
    named = next(keyword.value for keyword in declaration.keywords if keyword.arg == "replacement_class")
    return operator.attrgetter(ast.unparse(named))(inspect.getmodule(plugin))


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    constants.OFFLINE = True
    framework.import_files(volatility3.plugins, True)
    runpy.run_path(str(PATCHES))["apply"]()
    for name, plugin in sorted(framework.list_plugins().items()):
        # The others describe Volatility itself, copy the image, or have no fixed columns.
        if name.startswith(("windows.", "linux.", "mac.", "yarascan.", "banners.", "regexscan.", "vmscan.")):
            print(json.dumps(describe(name, under_new_name(plugin))))


main()
