"""Whether one name could be taken for another on a screen."""

import unicodedata

from ...core.contacts import fold

# Cyrillic, Greek and other signs that common fonts draw as these Latin letters.
_TWINS = {
    "A": "\u0410\u0391", "B": "\u0412\u0392", "C": "\u0421", "E": "\u0415\u0395",
    "H": "\u041d\u0397", "J": "\u0408", "K": "\u041a\u039a", "M": "\u041c\u039c", "N": "\u039d",
    "O": "0\u041e\u039f", "P": "\u0420\u03a1", "S": "\u0405", "T": "\u0422\u03a4",
    "X": "\u0425\u03a7", "Y": "\u0423\u04ae\u03a5", "Z": "\u0396", "a": "\u0430\u03b1\u0251",
    "c": "\u0441", "d": "\u0501", "e": "\u0435", "g": "\u0261", "h": "\u04bb",
    "i": "\u0456\u03b9\u0131", "j": "\u0458", "l": "I1|\u0406\u04c0\u04cf\u0399",
    "o": "\u043e\u03bf\u0585", "p": "\u0440\u03c1", "s": "\u0455", "u": "\u03c5",
    "v": "\u03bd", "w": "\u051d", "x": "\u0445", "y": "\u0443",
}  # fmt: skip
_DRAWN = {ord(twin): letter for letter, twins in _TWINS.items() for twin in twins}
# Printable, and drawn as nothing: fillers, the blank Braille cell and variation selectors.
_BLANK = dict.fromkeys(
    [0x34F, 0x115F, 0x1160, 0x2800, *range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)]
)


def visible(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).translate(_BLANK)
    return " ".join("".join(filter(str.isprintable, plain)).split())


def _drawn(name: str) -> str:
    return fold(name.translate(_DRAWN)).replace("m", "rn")


def look_alike(one: str, other: str) -> bool:
    """Whether the names differ only by case, invisible signs, or letters of the same shape."""
    one, other = visible(one), visible(other)
    return fold(one) == fold(other) or _drawn(one) == _drawn(other)
