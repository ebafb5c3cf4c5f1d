"""Lays out one reading of `stats` for `onlearn top`. Names go in as `Text`, which is never read as markup."""

from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from onlearn._text import plain
from onlearn.cli.stats_text import alarm_text, latency_text, size_text, uptime_text

Stats = dict[str, Any]

_MOST_ALARMS, _MOST_OPERATIONS = 5, 6


def screen(stats: Stats, earlier: Stats | None) -> RenderableType:
    """Rates and latencies are since `earlier`, or without it since the daemon started."""
    if earlier is None or earlier["uptime"] >= stats["uptime"]:
        earlier = {"uptime": 0, "learned": 0, "predicted": 0, "errors": {}, "latency": {}, "active": []}
    seconds = stats["uptime"] - earlier["uptime"]
    parts = [*_summary(stats, earlier, seconds), *_alarms(stats["alarms"])]
    return Group(*parts, "", _operations(stats, earlier, seconds), "", _models(stats, earlier, seconds))


def waiting(cause: str) -> RenderableType:
    return Text(f"Waiting: {plain(cause)}", "bold red")


def _summary(stats: Stats, earlier: Stats, seconds: float) -> list[Text]:
    models, memory, disk = stats["models"], stats["memory"], stats["disk"]
    learned, predicted = (_rate(stats[name] - earlier[name], seconds) for name in ("learned", "predicted"))
    resident, in_models, budget = (size_text(memory[name]) for name in ("resident", "models", "budget"))
    errors = {code: count - earlier["errors"].get(code, 0) for code, count in stats["errors"].items()}
    refused = ", ".join(f"{count:,} {code}" for code, count in errors.items() if count > 0)
    lines = {
        "onlearn": f"{stats['version']}, up {uptime_text(stats['uptime'])}",
        "models": f"{models['total']:,}; {models['loaded']:,} loaded, {models['unavailable']:,} unavailable",
        "samples": f"{learned} learned/s, {predicted} predicted/s; {stats['queue']['requests']:,} queued",
        "memory": f"{resident}; models {in_models} of {budget}",
        "disk": f"{size_text(disk['used'])} used, {size_text(disk['free'])} free",
        "errors": refused or "none",
    }
    texts = [Text.assemble((f"{name:<9}", "bold"), plain(line)) for name, line in lines.items()]
    return (
        [*texts, Text("The disk is failing: changes are refused.", "bold red")] if disk["failing"] else texts
    )


def _alarms(alarms: list[Stats]) -> list[Text]:
    lines = [alarm_text(alarm) for alarm in reversed(alarms[-_MOST_ALARMS:])]
    if len(alarms) > _MOST_ALARMS:
        lines.append(f"and {len(alarms) - _MOST_ALARMS:,} more alarms; `onlearn stats` lists all")
    return [Text(plain(line), "yellow") for line in lines]


def _operations(stats: Stats, earlier: Stats, seconds: float) -> Table:
    rows = []
    for op, now in stats["latency"].items():
        before = earlier["latency"].get(op, {"count": 0, "buckets": []})
        counted = dict(before["buckets"])
        buckets = [(bound, total - counted.get(bound, 0)) for bound, total in now["buckets"]]
        # This view's own requests would be the only row on a quiet daemon.
        if op != "stats" and (count := now["count"] - before["count"]) > 0:
            rows.append((count, op, _bound(buckets, 0.5 * count), _bound(buckets, 0.99 * count)))
    table = _table("operation", "requests/s", "half under", "99% under")
    for count, op, median, slow in sorted(rows, reverse=True)[:_MOST_OPERATIONS]:
        table.add_row(Text(plain(op)), _rate(count, seconds), median, slow)
    return table


def _models(stats: Stats, earlier: Stats, seconds: float) -> Table:
    before = {entry["model"]: entry for entry in earlier["active"]}
    alarmed = {alarm["model"] for alarm in stats["alarms"]}

    def added(entry: Stats, name: str) -> int:
        # A model's counts begin again when it is loaded or has lessons undone.
        count: int = entry[name] - before.get(entry["model"], {}).get(name, 0)
        return count if count >= 0 else entry[name]

    def busyness(entry: Stats) -> tuple[bool, int, str]:
        return (
            entry["model"] not in alarmed,
            -added(entry, "learned") - added(entry, "predicted"),
            entry["model"],
        )

    table = _table("model", "learned/s", "predicted/s", "recent", "baseline", "held", "seq")
    for entry in sorted(stats["active"], key=busyness):
        table.add_row(
            Text(plain(entry["model"]), "yellow" if entry["model"] in alarmed else ""),
            *(_rate(added(entry, name), seconds) for name in ("learned", "predicted")),
            *_quality(entry),
            f"{entry['held']:,}",
            str(entry["seq"]),
        )
    return table


def _quality(entry: Stats) -> tuple[Text | str, str]:
    if (error := entry.get("recent_mae")) is not None:
        return f"MAE {error:.3g}", "-"
    if (error := entry.get("recent_cer")) is not None:
        return f"CER {error:.1%}", "-"
    if (accuracy := entry.get("recent_accuracy")) is None:
        return "-", "-"
    baseline = max(entry["majority_accuracy"], entry["no_change_accuracy"])
    return Text(f"{accuracy:.1%}", "red" if accuracy < baseline else "green"), f"{baseline:.1%}"


def _table(name: str, *figures: str) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(name, overflow="fold", min_width=12)
    for head in figures:
        table.add_column(head, justify="right", no_wrap=True)
    return table


def _bound(buckets: list[tuple[float, int]], rank: float) -> str:
    bound = next((bound for bound, total in buckets if total >= rank), None)
    return "slower" if bound is None else latency_text(bound)


def _rate(count: int, seconds: float) -> str:
    return f"{count / seconds:,.1f}"
