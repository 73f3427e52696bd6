"""WeasyPrint finishers that make a tagged PDF smaller and faster to write."""

from typing import Any

import pydyf
from isal import isal_zlib


class _SerializedObject(pydyf.Object):  # type: ignore[misc]
    data = b""
    compressible = False

    def __init__(self, source: Any) -> None:
        super().__init__()
        if isinstance(source, pydyf.Stream) and source.compress:  # pydyf's own level 9 is slow
            uncompressed = pydyf.Stream(source.stream).data
            content = uncompressed.partition(b"\nstream\n")[2].removesuffix(b"\nendstream")
            source.stream, source.compress = [isal_zlib.compress(content)], False
            source.extra = source.extra | {"Filter": "/FlateDecode"}
        self.number, self.data, self.compressible = source.number, source.data, source.compressible


def flatten_text_elements(pdf: Any) -> None:
    """Attach each line of text to its paragraph or cell, instead of to a Span of its own."""

    def resolve_reference(reference: bytes) -> Any:
        return pdf.objects[int(reference.split()[0])]

    parent_tree = resolve_reference(resolve_reference(pdf.catalog["StructTreeRoot"])["ParentTree"])
    for references in parent_tree["Nums"][1 : 2 * pdf.pages["Count"] : 2]:
        for content_id, reference in enumerate(references):
            element = resolve_reference(reference)
            if element["S"] == b"/Span" and element["K"] == [content_id]:
                siblings = resolve_reference(element["P"])["K"]
                siblings[siblings.index(reference)] = content_id
                references[content_id] = element["P"]
                element.clear()


def serialize_objects(pdf: Any) -> None:
    """pydyf serializes and compresses each object twice: for the file, and for its identifier."""
    pdf.objects[1:] = map(_SerializedObject, pdf.objects[1:])
