"""The ids under which a sample is taught again in later passes over its file."""


def id_in_epoch(id: str, epoch: int) -> str:
    """Under its own id, the sample would be passed over as a repeat. Epochs count from 1."""
    return id if epoch == 1 else f"{id}#{epoch}"
