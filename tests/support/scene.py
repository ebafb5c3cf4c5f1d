"""A small folder with something of everything in it, and all that a client can see of it."""

from onlearn.protocol.errors import OnlearnError


def set_scene(ask):
    ask("create", "m", extractor="vector", learner="ledger", history={"samples": 6})
    ask("create", "other", extractor="vector", learner="ledger")
    for number in range(12):
        user = "private-user" if number >= 8 and number % 2 else None
        ask(
            "learn",
            "m",
            x=[number],
            y="abc"[number % 3],
            id=f"id{number}",
            user=user,
            once=["scene", number + 1],
        )
        if number in (7, 9):
            ask("snapshot", "m")
        if number == 9:
            # Before the history passes its bound again, since a chore would trim it at a time of its own.
            ask("configure", "m", history={"samples": 100})
    ask("predict", "m", x=[5], id="waiting")
    ask("predict", "m", x=[6], id="waiting", user="private-user")
    ask("fork", "m", to="follower", learner={"name": "ledger", "decay": 0.5}, follow=True)
    ask("learn", "other", x=[1], y="z")


def views(ask, name):
    """A refusal stands in for an answer."""
    for op, fields in [("history", {}), ("describe", {}), ("predict", {"x": [1]}), ("held", {})]:
        try:
            reply = ask(op, name, **fields)
        except OnlearnError as error:
            yield error
        else:
            for sample in reply.get("samples", ()):
                del sample["time"]
            yield reply | {"memory": 0}


def everything(ask):
    return {entry["model"]: list(views(ask, entry["model"])) for entry in ask("models")["models"]}
