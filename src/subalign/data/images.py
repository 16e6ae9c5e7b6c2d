"""Decoding any supported image file to upright 8-bit RGB."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from subalign.core.errors import SubalignError
from subalign.core.limits import MAX_PIXELS

# Not every format that Pillow knows: it opens EPS by running Ghostscript on the file.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
# The last few cannot be decoded. They are listed so that they are reported, not passed over.
SUFFIXES = (
    *("jpg", "jpeg", "jpe", "jfif", "png", "webp", "tif", "tiff", "bmp", "gif", "ppm", "pgm"),
    *("pbm", "avif", "jp2", "heic", "heif", "jxl", "dng", "cr2", "cr3", "nef", "arw", "dcm"),
    *("svg", "eps", "psd"),
)
_DOTTED_SUFFIXES = tuple(f".{suffix}" for suffix in SUFFIXES)
# Large JPEGs decode several times faster at a half, quarter or eighth of their size.
_SMALLEST_DRAFT = (512, 512)

Image.MAX_IMAGE_PIXELS = MAX_PIXELS

ImageSource = Path | bytes | np.ndarray


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(_DOTTED_SUFFIXES)


def is_image(path: Path) -> bool:
    if has_image_suffix(path.name):
        return True
    if not path.is_file():
        return False
    try:
        Image.open(path, formats=_FORMATS).close()
    except UnidentifiedImageError:
        return False
    except (OSError, ValueError, Image.DecompressionBombError):
        pass  # an image, but a bad one: decoding reports it
    return True


def decode(source: ImageSource) -> Image.Image:
    if isinstance(source, np.ndarray):
        return _to_rgb(Image.fromarray(source))
    too_large = f"more than the limit of {MAX_PIXELS:,} pixels"
    file = BytesIO(source) if isinstance(source, bytes) else source
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise SubalignError(too_large)
            image.draft(None, _SMALLEST_DRAFT)
            ImageOps.exif_transpose(image, in_place=True)  # loads it too
            return _to_rgb(image)
    except UnidentifiedImageError:
        raise SubalignError(f"not an image in a supported format ({', '.join(_FORMATS)})") from None
    except Image.DecompressionBombError:
        raise SubalignError(too_large) from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise SubalignError(str(error)) from None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns deep images white."""
    values = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
    # Cameras store 10- and 12-bit data in 16-bit files without scaling it up.
    ranges = [1] * (image.mode == "F") + [255, 1023, 4095, 65535]
    brightest = float(values.max())
    white = next((top for top in ranges if brightest <= top), brightest)
    return Image.fromarray((values * (255 / white)).round().astype(np.uint8))
