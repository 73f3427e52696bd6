"""Compares a saved PDF with a re-rendered one.

An overlay, an annotation or a modified font leaves the extracted text unchanged, so every
reachable object must match, not only the text.
"""

import io
from collections.abc import Iterator
from typing import Any

from pypdf import PdfReader
from pypdf.generic import IndirectObject, NullObject, StreamObject

from reportgen.audit.saved import SavedReport, open_pdf
from reportgen.audit.signature_fields import has_signature_form, remove_signing_changes
from reportgen.audit.visual_diff import VisualDiff, are_images_similar, diff_words

# Stream encoding keys, which are ignored because the decoded content is compared.
_STREAM_ENCODING_KEYS = {"/Length", "/Filter", "/DecodeParms"}
_IMAGE_ENCODING_KEYS = {"/Filter", "/DecodeParms", "/ColorSpace", "/BitsPerComponent"}
# The first of these keys in the path to a changed object selects the message.
_MESSAGES_BY_KEY = {
    "/Annots": "a note, link or other annotation was added or changed",
    "/XObject": "a picture is not the one that the data give",
    "/Font": "a font differs, so letters and digits may show as others",
    "/Contents": "something is drawn on a page differently",
    "/Pages": "the pages differ in number, size or make-up",
    "/EmbeddedFiles": "the attachments differ",
    "/AF": "the attachments differ",
    "/Outlines": "the bookmarks differ",
    "/Info": "the document's properties differ",
    "/Metadata": "the document's properties differ",
}
_DEFAULT_MESSAGE = "the document's structure differs, as when a form or a script is added"


type ObjectPath = tuple[str, ...]  # dictionary keys, from the trailer


def compare_pdf(report: SavedReport, expected_content: bytes) -> VisualDiff:
    if report.content == expected_content:
        return VisualDiff()
    expected = PdfReader(io.BytesIO(expected_content))
    with open_pdf(report.content, report.name) as actual:
        if has_signature_form(actual):
            remove_signing_changes(actual)
            remove_signing_changes(expected)
        visited: set[tuple[int, int, int]] = set()
        paths = [
            path
            for key in ("/Root", "/Info")
            for path in _find_differences(
                actual.trailer.get(key), expected.trailer.get(key), (key,), visited
            )
        ]
        if not paths:
            return VisualDiff()
        parts = [next((k for k in _MESSAGES_BY_KEY if k in path), "") for path in paths]
        return VisualDiff(
            diff_words(_extract_text(actual), _extract_text(expected)),
            list(dict.fromkeys(_MESSAGES_BY_KEY.get(part, _DEFAULT_MESSAGE) for part in parts)),
            has_font_difference="/Font" in parts,
        )


def _extract_text(pdf: PdfReader) -> str:
    return " ".join(page.extract_text() for page in pdf.pages)


def _find_differences(
    actual: Any, expected: Any, path: ObjectPath, visited: set[tuple[int, int, int]]
) -> Iterator[ObjectPath]:
    if isinstance(actual, IndirectObject) and isinstance(expected, IndirectObject):
        if (pair := (actual.idnum, actual.generation, expected.idnum)) in visited:
            return
        visited.add(pair)
    actual, expected = (item if item is None else item.get_object() for item in (actual, expected))
    if isinstance(actual, StreamObject) != isinstance(expected, StreamObject):
        yield path
    elif isinstance(actual, dict) and isinstance(expected, dict):
        keys = actual.keys() | expected.keys()
        if isinstance(actual, StreamObject) and isinstance(expected, StreamObject):
            is_image = expected.get("/Subtype") == "/Image"
            keys -= (
                _STREAM_ENCODING_KEYS | _IMAGE_ENCODING_KEYS if is_image else _STREAM_ENCODING_KEYS
            )
            if not (
                _are_image_streams_similar(actual, expected)
                if is_image
                else _are_streams_equal(actual, expected)
            ):
                yield path
        for key in sorted(keys):
            # dict.get leaves references as they are, so that cycles are detected.
            yield from _find_differences(
                dict.get(actual, key), dict.get(expected, key), (*path, key), visited
            )
    elif isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            yield from _find_differences(actual_item, expected_item, path, visited)
    elif actual != expected:
        yield path


def _are_objects_equal(actual: Any, expected: Any) -> bool:
    return next(_find_differences(actual, expected, (), set()), None) is None


def _are_streams_equal(actual: StreamObject, expected: StreamObject) -> bool:
    return actual.get_data() == expected.get_data()


def _are_image_streams_similar(actual: StreamObject, expected: StreamObject) -> bool:
    # The base class returns the encoded bytes; decoding an image takes pypdf about a second.
    has_equal_bytes = StreamObject.get_data(actual) == StreamObject.get_data(expected)
    if has_equal_bytes and all(
        _are_objects_equal(actual.get(k), expected.get(k)) for k in _IMAGE_ENCODING_KEYS
    ):
        return True
    if not _are_objects_equal(
        _get_colour_space(actual), _get_colour_space(expected)
    ):  # decoding ignores it
        return False
    is_jpeg = expected.get("/Filter") == "/DCTDecode"
    return are_images_similar(actual.decode_as_image(), expected.decode_as_image(), is_jpeg)


def _get_colour_space(image: StreamObject) -> Any:
    """For an indexed image, return the base space: rounding can change the palette."""
    space: Any = image.get("/ColorSpace", NullObject()).get_object()
    return space[1] if isinstance(space, list) and space[0] == "/Indexed" else space
