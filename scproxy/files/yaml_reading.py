"""Parses YAML by the rules of version 1.2 for plain values: `045` is 45, and `no` and `1:30` are text."""

import re
from typing import Any, ClassVar

import yaml

from scproxy.errors import InvalidDocumentError
from scproxy.text import shorten

MAX_YAML_VALUES = 100_000
_TAG = "tag:yaml.org,2002:"
_DIGITS = "[0-9][0-9_]*"
# The core schema of YAML 1.2. Merge keys and `1_000` stay from version 1.1, since they mislead nobody.
_PLAIN_VALUES = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": f"[-+]?({_DIGITS}|0o[0-7]+|0x[0-9a-fA-F]+|0b[01]+)",
    "float": rf"[-+]?((\.{_DIGITS}|{_DIGITS}(\.[0-9_]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
    "merge": "<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + kind, re.compile(f"(?:{pattern})$")) for kind, pattern in _PLAIN_VALUES.items()]
    }


def _whole_number(loader: _Loader, node: yaml.ScalarNode) -> int:
    digits = loader.construct_scalar(node).replace("_", "")
    if digits.lstrip("+-").isdigit():
        return int(digits, base=10)
    return int(digits, base=0)  # Its prefix names the base.


_Loader.add_constructor(_TAG + "int", _whole_number)


def parse_yaml(text: str, name: str) -> Any:
    try:
        loader = _Loader(text.replace("\N{NO-BREAK SPACE}", " "))  # As text pasted from a web page has them.
        root = loader.get_single_node()
        if root is None:
            problem = "is empty"
        elif _measure(root, {}) > MAX_YAML_VALUES:
            problem = f"its aliases expand to more than the limit of {MAX_YAML_VALUES:,} values"
        else:
            return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = f"{line}not valid YAML: {error.problem}"
    except RecursionError:
        problem = "is nested too deep"
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        problem = str(error).partition("\n")[0]
    raise InvalidDocumentError(name, [problem])


def _measure(node: yaml.Node, sizes: dict[int, int]) -> int:
    """How many values a node stands for once aliases are expanded. Checks keys on the way."""
    if id(node) not in sizes:
        sizes[id(node)] = MAX_YAML_VALUES + 1  # An alias inside its own anchor never ends.
        children = []
        if isinstance(node, yaml.SequenceNode):
            children = node.value
        elif isinstance(node, yaml.MappingNode):
            _check_keys([key for key, _ in node.value])
            children = [child for pair in node.value for child in pair]
        sizes[id(node)] = 1 + sum(_measure(child, sizes) for child in children)
    return sizes[id(node)]


def _check_keys(keys: list[Any]) -> None:
    seen = set()
    for key in keys:
        if isinstance(key.value, str) and key.tag != _TAG + "merge":
            key.tag = _TAG + "str"  # An entry may be called `1` or `true`.
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1}: the key '{shorten(key.value)}' appears twice")
            seen.add(key.value)
