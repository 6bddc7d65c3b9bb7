"""Describes the public interface of the gpupolicy that Python finds.

It imports nothing from the tests, so that it also runs on a release's own tree. This records a release, in the folder
of its stored files:

    PYTHONPATH=RELEASE python REPOSITORY/tests/support/interface.py >interface.yaml
"""

import csv
import dataclasses
import inspect
import json
import re
import shlex
import sys
import typing
from pathlib import Path

import click
import yaml
from click.testing import CliRunner

import gpupolicy
import gpupolicy.testing
from gpupolicy.cli import main

TREE = Path(gpupolicy.__file__).parent.parent


def commands(command=main, name="gpupolicy"):
    """Return the options and arguments of each command. An argument is named by its place."""
    parameters = {}
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for place, argument in enumerate(arguments, 1):
        parameters[f"argument {place}"] = _parameter(argument)
    for option in command.params:
        if isinstance(option, click.Option):
            for flag in option.opts + option.secondary_opts:
                parameters[flag] = _parameter(option)
    found = {name: parameters}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            found |= commands(command.get_command(context, word), f"{name} {word}")
    return found


def _parameter(parameter):
    found = {"takes_value": not getattr(parameter, "is_flag", False)}
    if parameter.required:
        found["required"] = True
    if parameter.multiple or parameter.nargs == -1:
        found["repeats"] = True
    if isinstance(parameter.type, click.Choice):
        found["choices"] = sorted(parameter.type.choices)
    if found["takes_value"] and isinstance(parameter.default, str | int | float):
        found["default"] = parameter.default
    if parameter.envvar:
        found["envvar"] = parameter.envvar
    return found


def _public_names():
    """Return the functions and classes of `gpupolicy` and `gpupolicy.testing`, by their full names."""
    found = {f"gpupolicy.{name}": getattr(gpupolicy, name) for name in gpupolicy.__all__ if name != "__version__"}
    for name, value in vars(gpupolicy.testing).items():
        if not name.startswith("_") and getattr(value, "__module__", None) == "gpupolicy.testing":
            found[f"gpupolicy.testing.{name}"] = value
    return found


def signatures():
    """Return the parameters of each public function and class. A function's have their defaults, as in `only=()`."""
    found = {}
    for name, function in _public_names().items():
        positional = []
        by_keyword = []
        for parameter in inspect.signature(function).parameters.values():
            text = str(parameter.replace(annotation=parameter.empty))
            if inspect.isclass(function) and parameter.default is not parameter.empty:
                text = f"{parameter.name}=..."
            if parameter.kind is parameter.KEYWORD_ONLY:
                by_keyword.append(text)
            else:
                positional.append(text)
        found[name] = {"positional": positional, "by_keyword": by_keyword}
    return found


def attributes():
    """Return the attributes of each public class, and of what its fields hold, as in `Report.hosts.results`."""
    found = {}
    for value in _public_names().values():
        if inspect.isclass(value):
            found |= _attributes_of(value, value.__name__)
    return found


def _attributes_of(kind, path):
    names = {name for name in dir(kind) if not name.startswith("_")}
    hints = {}
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
    found = {path: sorted(names | hints.keys())}
    for name, hint in hints.items():
        for inner in _dataclasses_in(hint):
            found |= _attributes_of(inner, f"{path}.{name}")
    return found


def _dataclasses_in(hint):
    if dataclasses.is_dataclass(hint):
        yield hint
    for argument in typing.get_args(hint):
        yield from _dataclasses_in(argument)


def rule_ids():
    """Return the ids that `gpupolicy explain` lists."""
    return re.findall(r"(?m)^\w+\.\w+", CliRunner().invoke(main, ["explain"]).stdout)


def shipped_policies():
    """Return the names of the shipped policies, as in `nvidia-h100` and `smoke/nccl`."""
    folder = TREE / "policies"
    return sorted(str(path.relative_to(folder).with_suffix("")) for path in folder.rglob("*.yaml"))


def schemas():
    """Return the fields of each published schema, with the types and values that each may have."""
    found = {}
    for path in sorted(TREE.glob("schemas/*.schema.json")):
        schema = json.loads(path.read_text())
        fields = {}
        _add_fields(schema, schema.get("definitions", {}), "$", fields)
        found[path.name.partition(".")[0]] = {name: sorted(kinds) for name, kinds in fields.items()}
    return found


def _add_fields(schema, definitions, path, fields):
    kinds = fields.setdefault(path, set())
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if isinstance(schema.get("type"), str):
        kinds.add(schema["type"])
    else:
        kinds.update(schema.get("type", ()))
    kinds.update(f"={value}" for value in schema.get("enum", ()))
    if "const" in schema:
        kinds.add(f"={schema['const']}")
    for alternative in schema.get("anyOf", []) + schema.get("oneOf", []):
        _add_fields(alternative, definitions, path, fields)
    for name, inner in schema.get("properties", {}).items():
        _add_fields(inner, definitions, f"{path}.{name}", fields)
    for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(keyword), dict):
            _add_fields(schema[keyword], definitions, path + suffix, fields)


def roles():
    """Return each role's variables, with their types and choices."""
    found = {}
    for path in sorted(TREE.glob("roles/*/meta/argument_specs.yml")):
        variables = {}
        for name, option in yaml.safe_load(path.read_text())["argument_specs"]["main"]["options"].items():
            variables[name] = {key: option[key] for key in ("type", "elements", "choices", "required") if key in option}
        found[path.parent.parent.name] = variables
    return found


def role_defaults():
    """Return the default of each of the roles' public variables, as it is written."""
    found = {}
    for path in sorted(TREE.glob("roles/*/defaults/**/*.yml")):
        found |= yaml.safe_load(path.read_text())
    return {name: value for name, value in found.items() if not name.startswith("_")}


def command_lines(folder):
    """Return each line of a folder's commands.txt, with its words up to `-o`."""
    found = {}
    for line in (folder / "commands.txt").read_text().splitlines():
        if not line.startswith("#"):
            found[line] = shlex.split(line.partition(" -o ")[0])
    return found


def outcome(words, exit_code, output):
    """Return a command's exit code, and the names in its output if no schema has them."""
    found = {"exit_code": exit_code}
    if words[-2:] == ["--format", "csv"]:
        found["columns"] = next(csv.reader(output.removeprefix("\ufeff").splitlines()))
    elif words[-2:] == ["--format", "prometheus"]:
        found["metrics"] = _metrics(output)
    elif words[-2:] == ["--format", "labels"]:
        found["labels"] = sorted(output.splitlines())
    elif words[-2:] == ["--format", "sarif"]:
        found["fields"] = sorted(set(fields_in(json.loads(output))))
    elif words[-2:] == ["--format", "junit"]:
        found["fields"] = sorted(set(re.findall(r'<\w+|(?<= )\w+(?==")', output)))
    elif words[-2:] == ["--format", "json"] and words[0] in ("diff", "outliers", "waivers"):
        found["fields"] = sorted(set(fields_in(json.loads(output))))
    return found


def _metrics(text):
    """Return each metric's labels, from lines like `gpupolicy_host_verdict{host="gpu01",verdict="compliant"} 1`."""
    labels = {}
    for name, pairs in re.findall(r"(?m)^(\w+)(\{.*\})? ", text):
        labels.setdefault(name, set()).update(re.findall(r'[{,](\w+)="', pairs))
    return {name: sorted(names) for name, names in labels.items()}


def fields_in(value, path="$"):
    """Yield the path of each field in a document, as in `$.hosts[].host`."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from fields_in(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from fields_in(inner, f"{path}[]")


def _outcomes():
    found = {}
    for line, words in command_lines(Path()).items():
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        found[line] = outcome(words, result.exit_code, result.stdout)
    return found


def values_of(loaded):
    """Return a loaded policy or waiver as plain data."""
    if dataclasses.is_dataclass(loaded):
        return {field.name: values_of(getattr(loaded, field.name)) for field in dataclasses.fields(loaded)}
    if isinstance(loaded, typing.Mapping):
        return {str(key): values_of(value) for key, value in loaded.items()}
    if isinstance(loaded, set | frozenset):
        return sorted(values_of(value) for value in loaded)
    if isinstance(loaded, tuple | list):
        return [values_of(value) for value in loaded]
    if loaded is None or isinstance(loaded, int | float):
        return loaded
    return str(loaded)


if __name__ == "__main__":
    parts = (commands, signatures, attributes, rule_ids, shipped_policies, schemas, roles, role_defaults, _outcomes)
    described = {part.__name__.lstrip("_"): part() for part in parts}
    print("# The interface of a release, as tests/support/interface.py read it from that release. Never edit it.")
    yaml.safe_dump(described, sys.stdout, sort_keys=False, default_flow_style=None, width=120)
