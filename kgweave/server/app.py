"""The routes of the Reconciliation Service API 0.2."""

from collections.abc import Callable, Collection, Iterable, Mapping
from html import escape
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from threading import Lock
from urllib.parse import parse_qsl

import orjson
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from kgweave.records.run import SourceRecord
from kgweave.server.access import TOKEN_PATH, AccessMiddleware
from kgweave.server.catalog import Item, filter_items
from kgweave.server.messages import (
    MAX_LIMIT,
    RequestError,
    parse_count,
    parse_extension,
    parse_queries,
)
from kgweave.server.reconciler import Reconciler
from kgweave.utils.text import replace_surrogates

SERVICE_PATH = "/reconcile"
MAX_BODY_SIZE = 4 << 20

_BATCH_SIZE = 200
"""What the manifest advises. Each batch has a fixed cost, which larger ones share."""
_PAGE_SIZE = 10
_MAX_DEFAULT_TYPES = 20
_MAX_PREVIEW_ROWS = 12
_MAX_PREVIEW_LENGTH = 300
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}

_Parameters = Mapping[str, str]


class _Service:
    """Each public method answers one route, from the service's own URL and the parameters."""

    def __init__(
        self, reconciler: Reconciler, source: SourceRecord, origins: Collection[str]
    ) -> None:
        self._reconciler, self._catalog, self._source = reconciler, reconciler.catalog, source
        ancestors = " ".join(origins) or "'none'"
        self._policy = f"default-src 'none'; style-src 'unsafe-inline'; frame-ancestors {ancestors}"

    def answer_root(self, url: str, parameters: _Parameters) -> Item:
        if "queries" in parameters:
            return self._reconciler.reconcile_queries(parse_queries(parameters["queries"]))
        if "extend" in parameters:
            return self._extend_entities(*parse_extension(parameters["extend"]))
        name = Path(self._source.name).name if self._source.path else self._source.name
        preview_url = f"{url}/preview?id={{{{id}}}}"
        return {
            "versions": ["0.2"],
            "name": f"kgweave: {replace_surrogates(name)}",
            "serviceVersion": version("kgweave"),
            "identifierSpace": self._source.base,
            "schemaSpace": self._source.base,
            "defaultTypes": self._catalog.types[:_MAX_DEFAULT_TYPES],
            "batchSize": _BATCH_SIZE,
            # An IRI of the data may have any scheme, so a client must not link to it.
            "view": {"url": preview_url},
            "preview": {"url": preview_url, "width": 420, "height": 220},
            "suggest": {
                kind: {"service_url": url, "service_path": f"/suggest/{kind}"}
                for kind in ("entity", "type", "property")
            },
            "extend": {"propose_properties": {"service_url": url, "service_path": "/properties"}},
        }

    def suggest_entities(self, url: str, parameters: _Parameters) -> Item:
        return _select_page(
            self._catalog.suggest_entities(parameters.get("prefix", "")), parameters
        )

    def suggest_types(self, url: str, parameters: _Parameters) -> Item:
        return _select_page(
            filter_items(self._catalog.types, parameters.get("prefix", "")), parameters
        )

    def suggest_properties(self, url: str, parameters: _Parameters) -> Item:
        properties = list(self._catalog.properties.values())
        return _select_page(filter_items(properties, parameters.get("prefix", "")), parameters)

    def propose_properties(self, url: str, parameters: _Parameters) -> Item:
        class_iri, limit = (
            parameters.get("type", ""),
            parse_count(parameters.get("limit"), "limit", MAX_LIMIT),
        )
        return {
            "type": class_iri,
            "limit": limit,
            "properties": self._catalog.list_properties(class_iri)[:limit],
        }

    def render_preview(self, url: str, parameters: _Parameters) -> Response:
        catalog = self._catalog
        if (entity := catalog.find_entity(parameters.get("id", ""))) is None:
            raise RequestError("the source has no entity with this id", 404)
        item, rows = catalog.describe_entity(entity), []
        for key, cells in islice(catalog.list_values(entity).items(), _MAX_PREVIEW_ROWS):
            text = ", ".join(cell.get("str") or cell.get("name", "") for cell in cells)[
                :_MAX_PREVIEW_LENGTH
            ]
            rows.append(
                f"<tr><th>{escape(catalog.properties[key]['name'])}</th><td>{escape(text)}</td></tr>"
            )
        page = (
            f'<!doctype html><meta charset="utf-8"><title>{escape(item["name"])}</title>'
            "<style>body{font:13px sans-serif;overflow-wrap:anywhere}"
            "th{text-align:left;vertical-align:top;color:#555;font-weight:400;white-space:nowrap}</style>"
            f"<strong>{escape(item['name'])}</strong><br>{escape(item['id'])}<table>{''.join(rows)}</table>"
        )
        return HTMLResponse(page, headers=_HEADERS | {"Content-Security-Policy": self._policy})

    def _extend_entities(self, iris: list[str], property_ids: list[str]) -> Item:
        catalog, rows = self._catalog, {}
        paths = {key: catalog.resolve_property(key) for key in property_ids}
        for iri in iris:
            entity = catalog.find_entity(iri)
            values = {} if entity is None else catalog.list_values(entity)
            rows[iri] = {key: values.get(path, []) for key, path in paths.items()}
        meta = [
            {"id": key, "name": catalog.properties.get(paths[key], {}).get("name", key)}
            for key in property_ids
        ]
        return {"meta": meta, "rows": rows}


def create_app(
    reconciler: Reconciler, source: SourceRecord, token: str | None, origins: Collection[str]
) -> Starlette:
    service, lock = _Service(reconciler, source, origins), Lock()

    def create_route(path: str, answer: Callable[[str, _Parameters], Item | Response]) -> Route:
        def answer_in_turn(url: str, parameters: _Parameters) -> Item | Response:
            with lock:  # parallel batches would only multiply the memory
                return answer(url, parameters)

        async def handle_request(request: Request) -> Response:
            # The URLs in the manifest carry the token, because a client adds none to them.
            prefix = f"{TOKEN_PATH}{token}" if token else ""
            url = f"{request.url.scheme}://{request.url.netloc}{prefix}{SERVICE_PATH}"
            try:
                content = await run_in_threadpool(
                    answer_in_turn, url, await _read_parameters(request)
                )
            except RequestError as error:
                return _create_response({"error": str(error)}, error.status)
            return content if isinstance(content, Response) else _create_response(content, 200)

        return Route(SERVICE_PATH + path, handle_request, methods=["GET", "POST"])

    routes: dict[str, Callable[[str, _Parameters], Item | Response]] = {
        "": service.answer_root,
        "/suggest/entity": service.suggest_entities,
        "/suggest/type": service.suggest_types,
        "/suggest/property": service.suggest_properties,
        "/properties": service.propose_properties,
        "/preview": service.render_preview,
    }
    cors = Middleware(
        CORSMiddleware,
        allow_origins=list(origins),
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization", "X-Requested-With"],
    )
    return Starlette(
        routes=[create_route(path, answer) for path, answer in routes.items()],
        middleware=[cors, Middleware(AccessMiddleware, token=token, origins=origins)],
    )


async def _read_parameters(request: Request) -> dict[str, str]:
    """Return those of the URL, and those of a URL-encoded form."""
    too_large = RequestError(f"the body may have {MAX_BODY_SIZE:,} bytes at most", 413)
    if (
        parse_count(request.headers.get("content-length", "")[:9], "Content-Length", 0)
        > MAX_BODY_SIZE
    ):
        raise too_large
    body = bytearray()
    async for block in request.stream():
        body += block
        if len(body) > MAX_BODY_SIZE:
            raise too_large
    if body and not request.headers.get("content-type", "").startswith(
        "application/x-www-form-urlencoded"
    ):
        raise RequestError("the body must be a URL-encoded form with queries or extend", 415)
    return dict(request.query_params) | dict(
        parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    )


def _select_page(items: Iterable[Item], parameters: _Parameters) -> Item:
    cursor = min(parse_count(parameters.get("cursor"), "cursor", 0), 100 * MAX_LIMIT)
    return {"result": list(islice(items, cursor, cursor + _PAGE_SIZE))}


def _create_response(content: Item, status: int) -> Response:
    return Response(orjson.dumps(content), status, _HEADERS, "application/json")
