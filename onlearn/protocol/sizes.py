"""Amounts of bytes as people write them: 500MB, 2GiB, 1.5G."""

import re

_SIZE = re.compile(r"\s*(\d{1,19}(?:\.\d+)?)\s*(?:([kmgt])(i?))?(b?)\s*", re.IGNORECASE)


def parse_size(text: str) -> int:
    found = _SIZE.fullmatch(text)
    if found is None:
        raise ValueError(f"{text!r} is not a size; write it like 500MB or 2GiB")
    number, prefix, binary, byte = found.groups()
    # A bare K, M or G means a power of two, as it does to `du` and `dd`.
    unit: int = (1000 if byte and not binary else 1024) ** (" kmgt".index((prefix or " ").lower()))
    return int(float(number) * unit)
