"""Reads a YAML file into a model, and words each mistake with its file and line."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from lakegate.errors import SettingError, UsageError

Model = TypeVar("Model", bound=BaseModel)
Setting = tuple[str | int, ...]


class YamlFile:
    """Every scalar is read as text and typed by the model, so `no`, `on` and `00:30` stay what they say."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Setting, int] = {(): 1}
        self._blocks: set[Setting] = set()
        try:
            root = yaml.compose(path.read_text(encoding="utf-8-sig"), Loader=yaml.CBaseLoader)
            self._data = self._plain(root, ()) if root else {}
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = "Check the indentation, and quote any value that holds one of : { } [ ] * % @"
            raise UsageError(f"{path}:{line}: not valid YAML: {error.problem}. {hint}") from None
        except OSError as error:
            raise UsageError(f"{path}:1: cannot be read: {error.strerror}") from None
        except (UnicodeDecodeError, yaml.YAMLError, RecursionError) as error:
            raise UsageError(f"{path}:1: not valid YAML in UTF-8: {error}") from None

    def read(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self._data)
        except ValidationError as error:
            mistakes = [reword(details, model) for details in error.errors()]
            raise UsageError("\n".join(map(self.locate, mistakes))) from None

    def locate(self, error: SettingError) -> str:
        """The error as FILE:LINE: SETTING: MESSAGE. A setting that is absent has the line of its nearest parent."""
        known = error.setting
        while known not in self._lines:
            known = known[:-1]
        line = self._lines[known] + (error.line if known in self._blocks else 0)
        setting = ".".join(part for part in error.setting if isinstance(part, str))
        return f"{self.path}:{line}: {setting}: {error}" if setting else f"{self.path}:{line}: {error}"

    def _plain(self, node: yaml.Node, setting: Setting) -> Any:
        """The node as dicts, lists and text. It notes the line of each setting on the way."""
        if isinstance(node, yaml.ScalarNode):
            if node.style in ("|", ">"):
                self._blocks.add(setting)
            # Often a slip of indentation, and an empty `rules:` must not mean no rules.
            if not node.value.strip() and node.style not in ("'", '"'):
                raise UsageError(self.locate(SettingError("has no value", *setting)))
            return node.value
        if isinstance(node, yaml.CollectionNode) and node.flow_style:
            self._refuse_split_brackets(node)
        if isinstance(node, yaml.SequenceNode):
            self._lines.update({(*setting, i): item.start_mark.line + 1 for i, item in enumerate(node.value)})
            return [self._plain(item, (*setting, i)) for i, item in enumerate(node.value)]
        mapping = {}
        for key, value in node.value:
            line, inner = key.start_mark.line + 1, (*setting, str(key.value))
            if not isinstance(key, yaml.ScalarNode):
                raise UsageError(f"{self.path}:{line}: a key must be plain text. Quote a value that starts with {{")
            if key.value in mapping:
                raise UsageError(f"{self.path}:{line}: '{key.value}' is repeated from line {self._lines[inner]}")
            self._lines[inner] = line
            mapping[key.value] = self._plain(value, inner)
        return mapping

    def _refuse_split_brackets(self, node: yaml.CollectionNode) -> None:
        for item in node.value:
            value = item[1] if isinstance(item, tuple) else item
            if isinstance(value, yaml.ScalarNode) and not value.style and re.fullmatch(r"\w+ ?\(\w+", value.value):
                raise UsageError(
                    f"{self.path}:{value.start_mark.line + 1}: inside {{}} or [], YAML splits '{value.value},…)' at "
                    f'its comma. Put it in quotes, as in "decimal(10,2)"'
                )


def reword(details: ErrorDetails, model: type[BaseModel]) -> SettingError:
    setting, cause = details["loc"], details.get("ctx", {}).get("error")
    if isinstance(cause, SettingError):
        return SettingError(str(cause), *setting, *cause.setting)
    if cause:
        return SettingError(str(cause), *setting)
    match details["type"]:
        case "extra_forbidden":
            valid = _valid_keys(model, setting[:-1])
            nearest = get_close_matches(str(setting[-1]).lower(), valid, 1, cutoff=0)[0]
            message = f"unknown key. The nearest is '{nearest}'. The keys here are {', '.join(valid)}"
        case "missing":
            message = "is missing"
        case "model_type" | "dict_type":
            message = "must be a set of `name: value` lines"
        case "tuple_type":
            message = "must be a list, in [] or with `- ` before each item"
        case "literal_error":
            message = f"'{details['input']}' is not supported. Use {details['ctx']['expected']}"
        case _:
            message = f"{details['msg'].replace('Input should', 'must')}, not {details['input']!r}"
    return SettingError(message, *setting)


def _valid_keys(model: Any, setting: Setting) -> list[str]:
    for part in setting:
        if get_origin(model) is dict:
            model = get_args(model)[1]
            continue
        if get_origin(model) is tuple:
            model = get_args(model)[0]
            continue
        model = model.model_fields[part].annotation
        if type(None) in get_args(model):
            model = get_args(model)[0]
    return [field.alias or name for name, field in model.model_fields.items()]
