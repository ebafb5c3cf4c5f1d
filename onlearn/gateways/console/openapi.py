"""The OpenAPI description of `POST /v1/OP`, made from the typed requests and replies."""

from collections import defaultdict
from functools import cache
from typing import Any

import msgspec

from onlearn.gateways.console.replies import STATUSES
from onlearn.protocol.operations import REQUESTS
from onlearn.protocol.requests import Request
from onlearn.protocol.version import VERSION

Schema = dict[str, Any]

_HOME = "#/components/schemas/"
_REF = {"type": ["integer", "string"], "description": "The request's own."}
_SHARED = {
    "Bytes": {
        "type": "object",
        "properties": {"base64": {"type": "string", "contentEncoding": "base64"}},
        "required": ["base64"],
        "additionalProperties": False,
    },
    "Duplicate": {
        "description": "The change with this `once` was made before.",
        "type": "object",
        "properties": {"ok": {"const": True}, "duplicate": {"const": True}, "ref": _REF},
        "required": ["ok", "duplicate"],
        "additionalProperties": False,
    },
}


@cache
def description() -> Schema:
    kinds = [REQUESTS[op] for op in sorted(REQUESTS)]
    types = [*kinds, *{kind.reply: None for kind in kinds}]
    schemas = _for_http(msgspec.json.schema_components(types, ref_template=_HOME + "{name}")[1])
    for kind in kinds:
        # The path names the operation.
        schemas[kind.__name__]["required"].remove("op")
        reply = schemas[kind.reply.__name__]
        reply["properties"] = {"ok": {"const": True}, **reply.get("properties", {}), "ref": _REF}
        reply["required"] = sorted({"ok", *reply.get("required", ())})
    # Generated clients get a name for the pair, and schemathesis 4 misreads one that is written in place.
    batch = schemas["Predictions"]["properties"]["scores"]["items"]
    schemas["Score"], batch["items"] = batch["items"], {"$ref": f"{_HOME}Score"}
    codes = defaultdict(list, {401: ["forbidden"], 429: ["busy"]})
    for code, status in STATUSES.items():
        codes[status].append(code)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "onlearn",
            "version": VERSION,
            "description": "The wire protocol as JSON. A sample's form depends on the model's extractor.",
        },
        "security": [{"token": []}],
        "paths": {f"/v1/{kind.op}": {"post": _operation(kind, schemas, sorted(codes))} for kind in kinds},
        "components": {
            "schemas": schemas | _SHARED,
            "responses": {f"Refused{status}": _refusal(own) for status, own in sorted(codes.items())},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(kind: type[Request], schemas: Schema, statuses: list[int]) -> Schema:
    reply = {"$ref": _HOME + kind.reply.__name__}
    return {
        "operationId": kind.op,
        "tags": [kind.__module__.rpartition(".")[2]],
        "description": f"Needs the role `{kind.role}`.",
        "requestBody": {
            "required": bool(schemas[kind.__name__]["required"]),
            **_as_json({"$ref": _HOME + kind.__name__}),
        },
        "responses": {
            "200": {
                "description": "Done.",
                **_as_json({"anyOf": [reply, {"$ref": f"{_HOME}Duplicate"}]} if kind.changes else reply),
            },
            **{str(status): {"$ref": f"#/components/responses/Refused{status}"} for status in statuses},
        },
    }


def _refusal(codes: list[str]) -> Schema:
    index = {"type": "integer", "description": "The place of the sample that is at fault, from 0."}
    error = {
        "type": "object",
        "properties": {"code": {"enum": codes}, "message": {"type": "string"}, "index": index},
        "required": ["code", "message"],
    }
    reply = {"ok": {"const": False}, "error": error, "ref": _REF}
    return {
        "description": f"Refused as {' or '.join(f'`{code}`' for code in codes)}.",
        **_as_json({"type": "object", "properties": reply, "required": ["ok", "error"]}),
    }


def _as_json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _for_http(schema: Any) -> Any:
    """With our form of bytes, and JavaScript's spelling of patterns."""
    if isinstance(schema, list):
        return list(map(_for_http, schema))
    if not isinstance(schema, dict):
        return schema
    if schema.get("contentEncoding") == "base64":
        return {"$ref": f"{_HOME}Bytes"}
    if (places := schema.get("prefixItems")) and places.count(places[0]) == len(places):
        # It means the same, and more tools understand it.
        schema = {key: value for key, value in schema.items() if key != "prefixItems"} | {"items": places[0]}
    if isinstance(pattern := schema.get("pattern"), str):
        schema = schema | {"pattern": pattern.replace(r"\A", "^").replace(r"\Z", "$")}
    return {key: _for_http(value) for key, value in schema.items()}
