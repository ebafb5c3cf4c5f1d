"""The daemon's settings. A flag overrides a variable, and a variable the file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from onlearn._paths import default_data_folder, default_endpoint
from onlearn._refusal import Refused
from onlearn.protocol.errors import Invalid, suggest
from onlearn.protocol.limits import GIB, Limits
from onlearn.protocol.operations.models import CreateRequest
from onlearn.protocol.sizes import parse_size
from onlearn.protocol.validation import checked

_PREFIX = "ONLEARN_"
# Clients and gateways often share the daemon's environment.
_OTHERS = ("CONFIG", "ENDPOINT", "KEY", "CONSOLE_TOKEN", "METRICS_TOKEN", "WRITER_SECRET")

_Text = Annotated[str, Meta(min_length=1)]
_Bytes = Annotated[int, Meta(ge=0, le=2**62)]


class BadSettings(Refused):
    """The message names the setting, and where it was given."""


class DaemonSettings(Struct, frozen=True, forbid_unknown_fields=True):
    data: _Text = msgspec.field(default_factory=lambda: str(default_data_folder()))
    listen: Annotated[list[_Text], Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: [default_endpoint()]
    )
    keys: _Text | None = None
    insecure: bool = False
    http: _Text | None = None
    allow_host: list[_Text] = []
    allow_origin: list[_Text] = []
    memory_budget: _Bytes = 2 * GIB
    disk_budget: _Bytes | None = None
    log_level: Literal["info", "warning", "error"] = "info"
    summary_seconds: Annotated[float, Meta(ge=0.1, le=86_400)] = 60.0
    compile_ahead: bool = True
    limits: Limits = Limits()
    models: dict[str, dict[str, Any]] = {}

    def declared(self) -> list[CreateRequest]:
        return [
            checked({**fields, "op": "create", "model": name}, CreateRequest, f"[models.{name}]")
            for name, fields in self.models.items()
        ]


# The sockets and the folder are taken once.
FIXED = ("data", "listen", "keys", "insecure", "http", "allow_host", "allow_origin", "compile_ahead")
_LISTS = ("listen", "allow_host", "allow_origin")


def read_settings(
    file: Path | None, environment: Mapping[str, str], flags: Mapping[str, Any]
) -> DaemonSettings:
    """`flags` has the form of the file, except that numbers may be text."""
    given: dict[str, Any] = {}
    layers = [] if file is None else [(str(file), _from_file(file), False)]
    layers += [(name, _from_variable(name, text), True) for name, text in environment.items() if text]
    try:
        for source, layer, is_text in (*layers, ("the command line", flags, True)):
            typed = _typed(layer, is_text, source)
            checked(typed, DaemonSettings, source, "setting").declared()
            given |= {**typed, "limits": given.get("limits", {}) | typed.get("limits", {})}
    except Invalid as error:
        raise BadSettings(error.message) from None
    return msgspec.convert(given, DaemonSettings)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadSettings(f"{path} cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise BadSettings(f"{path} is not TOML in UTF-8: {error}") from None
    for name in ("data", "keys"):
        if isinstance(fields.get(name), str) and fields[name]:
            try:
                fields[name] = str(path.parent / Path(fields[name]).expanduser())
            except RuntimeError:
                raise BadSettings(
                    f"{path}: {name}: that home folder is not known; give a full path"
                ) from None
    return fields


def _from_variable(name: str, text: str) -> dict[str, Any]:
    setting = name.removeprefix(_PREFIX)
    if setting == name or setting in _OTHERS:
        return {}
    plain = [field.upper() for field in DaemonSettings.__struct_fields__ if field not in ("limits", "models")]
    limits = [f"LIMITS_{field.upper()}" for field in Limits.__struct_fields__]
    if setting in limits:
        return {"limits": {setting.lower().removeprefix("limits_"): text}}
    if setting not in plain:
        known = [_PREFIX + each for each in (*plain, *limits, *_OTHERS)]
        raise BadSettings(f"{name} is not a setting; {suggest(name, known)}")
    return {setting.lower(): text.replace(",", " ").split() if setting.lower() in _LISTS else text}


def _typed(
    fields: Mapping[str, Any], is_text: bool, source: str, kind: type = DaemonSettings
) -> dict[str, Any]:
    """Reads sizes such as "2GiB" and, if `is_text`, other numbers and booleans."""
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    typed = dict(fields)
    for name, value in fields.items():
        try:
            if name == "limits" and isinstance(value, dict):
                typed[name] = _typed(value, is_text, source, Limits)
            elif name in _LISTS and isinstance(value, str):
                typed[name] = [value]
            elif isinstance(value, str) and name.endswith(("_bytes", "_budget")):
                typed[name] = parse_size(value)
            elif isinstance(value, str) and is_text and name in types:
                typed[name] = msgspec.convert(value, types[name], strict=False)
        except ValueError as error:
            raise Invalid(f"{source}: {name}: {error}") from None
    return typed
