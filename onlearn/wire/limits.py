"""How large things may be."""

from msgspec import Struct

MIB = 1 << 20
GIB = 1 << 30


class Limits(Struct, frozen=True):
    request_bytes: int = 64 * MIB
    request_values: int = 250_000
    request_depth: int = 32
    batch_samples: int = 65_536
    models: int = 100_000
    labels: int = 20_000
    model_bytes: int = GIB
    vector_numbers: int = 1_000_000
    drawing_points: int = 20_000
    image_pixels: int = 50_000_000
    # In one stored row, which may gather the held samples of many requests.
    stored_values: int = 8_000_000
    import_bytes: int = 4 * GIB
