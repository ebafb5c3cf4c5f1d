"""How `onlearn stats` and `onlearn top` write the parts of a reading."""

from datetime import timedelta
from typing import Any


def alarm_text(alarm: dict[str, Any]) -> str:
    return f"{alarm['alarm']}  {alarm['model'] or 'the daemon'}: {alarm['message']}"


def latency_text(seconds: float) -> str:
    return f"{1000 * seconds:,g} ms"


def size_text(size: int | None) -> str:
    if size is None:
        return "-"
    return f"{size / (1 << 30):,.1f} GiB" if size >= 1 << 30 else f"{size / (1 << 20):,.1f} MiB"


def uptime_text(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds)))
