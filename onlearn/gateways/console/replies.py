"""Replies and refusals as HTTP responses."""

import math
from typing import Any

from aiohttp import hdrs, web

from onlearn.gateways.console.json_form import to_json
from onlearn.protocol.errors import OnlearnError

Reply = dict[str, Any]

STATUSES = {
    "invalid": 400,
    "forbidden": 403,
    "unknown_op": 404,
    "unknown_model": 404,
    "unknown_plugin": 404,
    "unknown_id": 404,
    "conflict": 409,
    "paused": 409,
    "too_large": 413,
    "unsupported": 422,
    "plugin_failed": 500,
    "internal": 500,
    "busy": 503,
    "unavailable": 503,
    "unreachable": 503,
    "storage": 507,
}


def refusal(error: OnlearnError) -> Reply:
    return {"ok": False, "error": error.to_wire()}


def response(reply: Reply, status: int | None = None) -> web.Response:
    headers = {}
    if not reply["ok"] and "retry_after" in reply["error"]:
        status, headers[hdrs.RETRY_AFTER] = 429, str(math.ceil(reply["error"]["retry_after"]))
    status = status or (200 if reply["ok"] else STATUSES.get(reply["error"]["code"], 500))
    return web.Response(text=to_json(reply), status=status, headers=headers, content_type="application/json")
