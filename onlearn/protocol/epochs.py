"""The ids under which a sample is taught again in later passes over its file."""

from typing import Annotated

from msgspec import Meta

MOST_EPOCHS = 100_000
Epochs = Annotated[int, Meta(ge=1, le=MOST_EPOCHS)]


def id_in_epoch(id: str, epoch: int) -> str:
    """Under its own id, the sample would be passed over as a repeat. Epochs count from 1."""
    return id if epoch == 1 else f"{id}#{epoch}"
