"""Text on a Pillow image, in the typeface that matplotlib brings."""

from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from inion.figures.style import DOTS_PER_INCH, TEXT_SIZE

PIXELS_A_POINT = DOTS_PER_INCH / 72


@lru_cache(maxsize=32)
def _font(size: float) -> ImageFont.FreeTypeFont:
    # Found without importing matplotlib, which is what takes the time.
    package = PathFinder.find_spec("matplotlib")
    assert package and package.origin
    path = str(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf")
    # The other layout engine depends on the system's libraries, and so would the bytes.
    return ImageFont.truetype(path, max(1, round(size * PIXELS_A_POINT)), layout_engine=ImageFont.Layout.BASIC)


def text_width(text: str, size: float = TEXT_SIZE) -> float:
    return _font(size).getlength(text)


def text_height(size: float = TEXT_SIZE) -> int:
    return sum(_font(size).getmetrics())


def size_to_fit(text: str, room: float) -> float:
    """The usual size, or a smaller one at which the text is no longer than `room` pixels."""
    return min(TEXT_SIZE, TEXT_SIZE * 0.97 * room / max(1.0, text_width(text)))


def write(
    image: Image.Image,
    text: str,
    place: tuple[float, float],
    anchor: tuple[float, float] = (0.5, 0.5),
    size: float = TEXT_SIZE,
    colour: str = "#000000",
    upright: bool = False,
) -> None:
    """Write one line. `anchor` is the point of its box that lies at `place`: (0, 0) is the top left corner."""
    if not text:
        return
    mask = Image.new("L", (round(text_width(text, size)) + 1, text_height(size)))
    ImageDraw.Draw(mask).text((0, 0), text, 255, _font(size))
    if upright:
        mask = mask.transpose(Image.Transpose.ROTATE_90)
    corner = round(place[0] - anchor[0] * mask.width), round(place[1] - anchor[1] * mask.height)
    image.paste(colour, corner, mask)
