"""Reads a sample, a file's bytes or an array, as an upright image of 8-bit grey or colour."""

import io
import re
import struct
import warnings
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Rejected, read_numbers

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow knows more, but some of those run another program or decode in `open`.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM")
_SEND = "send a PNG, JPEG, GIF, BMP, TIFF, WebP, AVIF or Netpbm file"
_SHAPES = "[height, width], or [height, width, channels] with 1 to 4 channels"
_WHITE = 255
# TIFF's tags.
_BITS, _PHOTOMETRIC, _FORMAT, _WHITE_IS_ZERO = 258, 262, 339, 0
_PNG_DEPTH_AT = 24
# An extension, a frame, or the end.
_GIF_BLOCK = re.compile(rb"[!,;]")


def count_pixels(x: Any) -> int:
    """From a file's header alone. 0 for a bad sample."""
    if isinstance(x, np.ndarray):
        return int(np.prod(x.shape[:2]))
    if not isinstance(x, bytes):
        return len(x) * len(x[0]) if type(x) is list and x and type(x[0]) is list else 0
    from PIL.Image import DecompressionBombError

    try:
        if x.startswith(b"GIF8"):
            return _count_gif_pixels(x)
        with _open(x) as image:
            return image.width * image.height
    except DecompressionBombError as error:
        return max(map(int, re.findall(r"\d+", str(error))))
    except Exception:
        return 0


def _count_gif_pixels(data: bytes) -> int:
    """Pillow fills a canvas as it opens a GIF. The canvas is the screen, grown to hold the first frame."""
    width, height, flags = struct.unpack_from("<HHB", data, 6)
    at = 13 + (flags >> 7) * (6 << (flags & 7))
    while (block := _GIF_BLOCK.search(data, at)) and block[0] == b"!":
        at = block.end() + 1
        while data[at]:
            at += data[at] + 1
    if block and block[0] == b",":
        left, top, wide, high = struct.unpack_from("<4H", data, block.end())
        width, height = max(width, left + wide), max(height, top + high)
    return int(width * height)


def read_image(x: Any, mode: str) -> "Image":
    """`mode` is L or RGB. What is transparent becomes white, as it is on paper."""
    from PIL import Image

    image = _decode(x) if isinstance(x, bytes) else _from_array(x)
    if image.mode.startswith("I") or image.mode == "F":
        image = _from_deep_grey(image)
    elif image.has_transparency_data:
        image, paper = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        paper.paste(image, mask=image)
        image = paper
    try:
        return image if image.mode == mode else image.convert(mode)
    except ValueError:
        raise Rejected(f"the image's colour space, {image.mode}, cannot be read; save it as RGB") from None


def _from_deep_grey(image: "Image") -> "Image":
    """Pillow hands over more than 8 bits as they are in the file, whatever its tags say of them."""
    from PIL import Image

    values, tags = np.asarray(image), getattr(image, "tag_v2", {})
    if image.mode == "F":
        shades = np.asarray(_from_array(values))
    else:
        bits, is_signed = tags.get(_BITS, (16,))[0], tags.get(_FORMAT, (1,))[0] == 2
        if bits == 32:
            # Most such files hold the values of a shallower image.
            values = values if is_signed else values.view(np.uint32)
            bits = next(depth for depth in (8, 16, 32 - is_signed) if int(values.max()) < 1 << depth)
        else:
            bits -= is_signed
        shades = (values.astype(np.int64).clip(0, (1 << bits) - 1) >> bits - 8).astype(np.uint8)
    if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
        shades = _WHITE - shades
    if "transparency" in image.info:
        shades = np.where(values == image.info["transparency"], np.uint8(_WHITE), shades)
    return Image.fromarray(shades)


@cache
def _known_formats() -> list[str]:
    from PIL import Image

    # They would go to standard error, between the daemon's logs, and the daemon has its own limit on size.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _open(data: bytes) -> "Image":
    from PIL import Image

    return Image.open(io.BytesIO(data), formats=_known_formats())


def _decode(data: bytes) -> "Image":
    from PIL import ImageOps, UnidentifiedImageError

    if not data:
        raise Rejected(f"the file is empty; {_SEND}")
    try:
        image = _open(data)
    except UnidentifiedImageError:
        raise Rejected(
            f"the bytes are not an image in a known format, or its header is broken; {_SEND}"
        ) from None
    except Exception as error:
        raise Rejected(f"the image's header is broken ({_cause(error)}); {_SEND}") from None
    try:
        image.load()
    # On a damaged file Pillow's decoders raise nearly every built-in exception.
    except Exception as error:
        raise Rejected(
            f"the {image.format} image is broken ({_cause(error)}); send the whole, sound file"
        ) from None
    if (
        image.format == "PNG"
        and image.mode == "RGB"
        and data[_PNG_DEPTH_AT] == 16
        and image.has_transparency_data
    ):
        # Pillow keeps the high byte of each pixel, but both bytes of the transparent colour.
        image.info["transparency"] = tuple(value >> 8 for value in image.info["transparency"])
    # Cameras and editors write all sorts of faulty tags, and the picture is none the worse for it.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _cause(error: Exception) -> str:
    """Pillow's words, up to where they may start to quote the file."""
    return re.split(r"b?['\"]|[:(\n]", str(error))[0].strip()[:100] or type(error).__name__


def _from_array(x: Any) -> "Image":
    from PIL import Image

    array = x if isinstance(x, np.ndarray) else _from_lists(x)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not array.size or array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
        raise Rejected(f"an array of shape {list(array.shape)} is no image; give it the shape {_SHAPES}")
    if array.dtype != np.uint8:
        low, high = array.min(), array.max()
        if not 0 <= low <= high <= _WHITE:
            problem = "is nil or NaN" if np.isnan(low) else "lies out of range"
            raise Rejected(f"a pixel {problem}; send values from 0 to 1, or from 0 to 255")
        array = np.rint(array * _WHITE if high <= 1 else array).astype(np.uint8)
    return Image.fromarray(array)


def _from_lists(x: Any, depth: int = 0) -> NDArray[Any]:
    if type(x) is not list and not depth:
        raise Rejected(f"x must be an image file's bytes, or an array of shape {_SHAPES}")
    if type(x) is not list or not x or type(x[0]) not in (list, dict) or depth == 2:
        return read_numbers(x, "a row of pixels")
    rows = [_from_lists(row, depth + 1) for row in x]
    if len({row.shape for row in rows}) > 1:
        raise Rejected("the image's rows differ in length; make them all alike")
    return np.stack(rows)
