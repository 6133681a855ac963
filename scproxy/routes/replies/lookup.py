"""Finds values in a reply by dotted paths, such as `legs.0.summary.length`. The first path that has one counts."""

from typing import Any


def find(document: Any, *paths: str) -> Any:
    for path in paths:
        value = document
        for key in path.split("."):
            value = _child(value, key)
            if value is None:
                break
        else:
            return value
    return None


def amount(document: Any, *paths: str) -> float:
    """A length or a time. It is 0 if none is given. Google writes an `s` after its seconds."""
    return abs(float(str(find(document, *paths) or 0).removesuffix("s")))


def items(document: Any, *paths: str) -> list[Any]:
    value = find(document, *paths)
    return value if isinstance(value, list) else []


def text(document: Any, *paths: str) -> str:
    value = find(document, *paths)
    return value if isinstance(value, str) else ""


def listed_routes(document: Any, *paths: str) -> list[Any]:
    """Client libraries also save the list of routes alone, or one route."""
    if isinstance(document, list):
        return document if find(document, "0.legs") else []
    return [document] if find(document, "legs") else items(document, *paths)


def _child(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return value.get(key)
    if key == "0" and isinstance(value, list) and value:
        return value[0]
    return None
