"""A link as a QR code."""

import sys
from pathlib import Path
from typing import Annotated

import segno
import typer

from ...base.errors import Invalid
from ...features.core.files import new_file
from .command import Kith

QrFile = Annotated[
    Path | None, typer.Option("--qr", metavar="FILE", help="Write the QR code as .png or .svg.")
]


def check_kind(file: Path | None) -> None:
    if file and file.suffix.lower() not in (".png", ".svg"):
        raise Invalid("a QR code is written as .png or .svg: name the file so")


def show_code(kith: Kith, link: str, file: Path | None) -> None:
    code = segno.make_qr(link, error="L", boost_error=False)
    if file:
        with new_file(file, file.name) as saving:
            code.save(saving.file, kind=file.suffix[1:].lower(), scale=6, light="white")
    elif sys.stderr.isatty() and not kith.json:
        # White on black whatever the terminal's colours, since its blocks are the light parts.
        sys.stderr.write("\x1b[97;40m")
        code.terminal(sys.stderr, border=2, compact=True)
        sys.stderr.write("\x1b[0m\x1b[K")
