"""What `describe` says of a model's labels, metrics and users."""

from onlearn.engine.model.model import Model
from onlearn.protocol.operations.models import Learning


def learning_of(model: Model, user: str | None, reads_history: bool) -> Learning:
    """Private labels are named only to a request for their user."""
    labels = model.task.labels
    shown = labels.in_use()
    if not reads_history and (shared := model.shared.visible(None)) is not None:
        shown = shared.tolist()
    learning: Learning = {
        "labels": [(labels.names[number], int(labels.counts[number])) for number in shown],
        "learned": model.learned,
        "metrics": model.task.report(shown),
    }
    if model.users:
        # Of all metrics, only the sums can count private lessons and still lose them exactly.
        learning["metrics"] |= model.users.overall() if model.users.count else {}
        learning["users"] = model.users.count
    if (part := model.of(user)) is not model.shared:
        names, counts = part.task.labels.names, part.task.labels.counts.tolist()
        learning["own"] = {
            "labels": [(name, count) for name, count in zip(names, counts, strict=True) if count > 0],
            "learned": part.learned,
            "metrics": part.task.metrics.report(names, []),
        }
    return learning
