"""Replace the references to remote JSON-LD contexts with local copies."""

from collections.abc import Collection, Mapping
from typing import Any

from kgweave.errors import SourceError
from kgweave.rdf.iris import resolve_reference
from kgweave.sources.parsers import schema_org
from kgweave.sources.parsers.json_text import load_json_documents, walk_objects
from kgweave.sources.repair import IRI_SCHEME
from kgweave.sources.streams import open_decompressed


class ContextResolver:
    def __init__(self, name: str, files: Mapping[str, str], keys: Collection[str]) -> None:
        """`files` has the path of each context by URL. `keys` are those of the document."""
        self._name, self._files, self._keys = name, files, keys
        self._contexts: dict[str, list[Any] | None] = {}

    def inline_contexts(self, objects: list[dict[str, Any]], parent_url: str = "") -> bool:
        """Change `objects` in place, and return whether any of them referred to a context.

        Raises:
            SourceError: A context has no file, is malformed, or refers to itself.
        """
        has_changed = False
        for node in objects:
            value = node.get("@context")
            items = value if isinstance(value, list) else [value]
            if any(isinstance(item, str) for item in items):
                has_changed = True
                node["@context"] = [
                    context
                    for item in items
                    for context in (
                        self._load_context(item, parent_url) if isinstance(item, str) else [item]
                    )
                ]
            if isinstance(node.get("@import"), str):
                has_changed = True
                for context in reversed(self._load_context(node.pop("@import"), parent_url)):
                    node.update({k: v for k, v in (context or {}).items() if k not in node})
        return has_changed

    def _load_context(self, url: str, parent_url: str) -> list[Any]:
        if parent_url and not IRI_SCHEME.match(url) and url not in self._files:
            url = resolve_reference(parent_url, url)
        if url not in self._contexts:
            self._contexts[url] = None
            self._contexts[url] = self._read_context(url)
        if (contexts := self._contexts[url]) is None:
            raise SourceError(self._name, f"the @context {url} refers to itself")
        return contexts

    def _read_context(self, url: str) -> list[Any]:
        if (path := self._files.get(url)) is None:
            if schema_org.CONTEXT_URL.fullmatch(url):
                return [schema_org.build_context(self._keys)]
            raise SourceError(
                self._name,
                f"the @context is a URL, {url}, which kgweave does not fetch; save the remote "
                "context, and give it as --context URL=FILE (in Python, Triples(contexts=...))",
            )
        with open_decompressed(path) as stream:
            content = stream.read().removeprefix(b"\xef\xbb\xbf")
        document = load_json_documents(path, content, "JSON").get(1)
        if not (isinstance(document, dict) and "@context" in document):
            raise SourceError(path, "a context must be a JSON object with the key @context")
        self.inline_contexts(walk_objects(document), url)
        contexts = document["@context"]
        return contexts if isinstance(contexts, list) else [contexts]
