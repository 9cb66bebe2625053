"""Words on pictures, in the one font that Pillow always has."""

import unicodedata
from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

WHITE, GREY, BLACK = (255, 255, 255), (175, 183, 192), (0, 0, 0)
SMALL, LARGE = 12, 15
"""Pixels."""
_BEYOND_ASCII = "°±·"
"""All else that we use of the font, which has no accents and no other script."""


def legible(text: str, otherwise: str) -> str:
    """The text without its accents, or `otherwise` if the font still lacks a letter of it."""
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return bare if all(letter.isascii() or letter in _BEYOND_ASCII for letter in bare) else otherwise


def write(picture: Image.Image, corner: tuple[int, int], text: str, colour: Colour = WHITE, size: int = SMALL) -> int:
    """One line, on black so that it reads over any scan. Returns the column at which it ends."""
    left, top = corner
    words = [_word(word, size) for word in text.split()]
    picture.paste(BLACK, (left, top, left + sum(word.width for word in words) + 2, top + line_height(size)))
    for word in words:
        picture.paste(colour, (left + 2, top), word)
        left += word.width
    return left + 2


def line_height(size: int) -> int:
    return size * 4 // 3


@lru_cache(maxsize=1024)
def _word(word: str, size: int) -> Image.Image:
    """With the space after it. Setting type costs more than a slice does, and most words recur in every picture."""
    mask = Image.new("L", (round(_font(size).getlength(word) + size / 3), line_height(size)))
    ImageDraw.Draw(mask).text((0, 0), word, 255, _font(size))
    return mask


_font = cache(ImageFont.load_default)
