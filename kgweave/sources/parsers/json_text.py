"""Parse JSON and JSON Lines."""

from typing import Any

import orjson

from kgweave.errors import SourceError


def load_json_documents(name: str, content: bytes, format_name: str) -> dict[int, Any]:
    """Return by line number the only document, or else the one on each line that is not blank.

    orjson refuses more than 1,024 levels, on which pyoxigraph would be very slow.

    Raises:
        SourceError: `content` is neither. The message calls it `format_name`.
    """
    try:
        return {1: orjson.loads(content)}
    except orjson.JSONDecodeError as error:
        failure, line_number = error, error.lineno
    documents = {}
    for number, line in enumerate(content.split(b"\n"), 1):
        try:
            if line.strip():
                documents[number] = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            if documents:
                failure, line_number = error, number
            break
    else:
        if documents:
            return documents
    cause = f"not valid {format_name}: {failure.msg}"
    if "depth" in failure.msg or "recursion" in failure.msg:
        cause = "the JSON is nested more than 1,024 deep"
    elif "unexpected end" in failure.msg:
        cause = (
            f"the {'line' if documents else 'file'} ends early, so it is not valid {format_name}"
        )
    raise SourceError(name, cause, line_number)


def walk_objects(root: Any) -> list[dict[str, Any]]:
    """Return each JSON object, except JSON-LD's value objects and their content."""
    objects, stack = [], [root]
    while stack:
        if isinstance(node := stack.pop(), list):
            stack += node
        elif isinstance(node, dict) and "@value" not in node:
            objects.append(node)
            stack += node.values()
    return objects
