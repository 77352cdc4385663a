"""A small PDF cannot keep the vault busy."""

import io

import pypdf
from pypdf.generic import DecodedStreamObject, NameObject

from kithmesh.features.knowledge.notes import formats
from kithmesh.features.knowledge.notes.reader import ContentReader

from .helpers import pdf


def repeating(words, pages):
    """All of its pages share one packed stream."""
    writer, stream = pypdf.PdfWriter(io.BytesIO(pdf("a"))), DecodedStreamObject()
    stream.set_data(b"BT /F1 12 Tf (tea) Tj ET\n" * words)
    writer.pages[0][NameObject("/Contents")] = writer._add_object(stream.flate_encode())
    for _ in range(pages - 1):
        writer.add_page(writer.pages[0])
    writer.write(file := io.BytesIO())
    return file.getvalue()


def test_one_that_unpacks_to_far_too_much_is_a_problem():
    assert "decompressing" in ContentReader({}).read(".pdf", repeating(400_000, 1)).problem


def test_one_that_takes_too_long_for_its_size_is_given_up(monkeypatch):
    assert ContentReader({}).read(".pdf", repeating(2, 2)).content.body.count("tea") == 4
    monkeypatch.setattr(formats, "_PDF_SECONDS", 0, raising=False)
    assert "too long" in ContentReader({}).read(".pdf", repeating(5000, 50)).problem
