"""Separates the PDF objects that signing adds from the content of the report."""

from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.generic import ArrayObject, NameObject, TextStringObject

from reportgen.audit.content_boxes import Box, find_content_boxes

_CATALOG_KEYS = ("/AcroForm", "/DSS", "/Extensions", "/Perms", "/Version")
_INFO_KEYS = ("/ModDate", "/Producer")
# Not /XFA, which replaces the pages in some viewers.
_FORM_KEYS = {"/DA", "/DR", "/Fields", "/NeedAppearances", "/SigFlags"}
_ACTION_KEYS = {"/A", "/AA"}
_NO_ZOOM_OR_NO_ROTATE = 0b11000  # annotation flags with which a widget can extend beyond /Rect


def has_signature_form(pdf: PdfReader) -> bool:
    """Return whether the PDF has a form that consists of signature fields only."""
    form: Any = pdf.root_object.get("/AcroForm")
    if form is None or not form.get_object().keys() <= _FORM_KEYS:
        return False
    fields = form.get_object()["/Fields"]
    return bool(fields) and all(_is_signature_field(field.get_object()) for field in fields)


def remove_signing_changes(pdf: PdfReader) -> None:
    """Remove, in memory, every entry that a signing program may add or rewrite."""
    catalog = pdf.root_object
    for key in _CATALOG_KEYS:
        catalog.pop(key, None)
    for key in _INFO_KEYS if "/Info" in pdf.trailer else ():
        pdf.trailer["/Info"].pop(key, None)  # type: ignore[attr-defined]
    if xmp := pdf.xmp_metadata:  # signing serializes it again, so keep only what viewers display
        displayed = (xmp.dc_title, xmp.dc_creator, xmp.dc_description)
        catalog[NameObject("/Metadata")] = TextStringObject(repr(displayed))
    for page in pdf.pages:
        annotations = ArrayObject(
            item for item in page.annotations or () if not _is_signature_widget(item.get_object())
        )
        stored_page: Any = page.indirect_reference  # `page` is a copy of the stored dictionary
        stored_page.get_object()[NameObject("/Annots")] = annotations


def find_covered_pages(pdf: PdfReader) -> list[int]:
    """Return the numbers of the pages on which a signature widget overlaps the content."""
    return [number for number, page in enumerate(pdf.pages, 1) if _is_content_covered(page)]


def _is_content_covered(page: PageObject) -> bool:
    annotations = (item.get_object() for item in page.annotations or ())
    widget_boxes = [
        Box.enclose_points([widget["/Rect"][:2], widget["/Rect"][2:]])
        for widget in filter(_is_signature_widget, annotations)
    ]
    visible_boxes = [box for box in widget_boxes if box.overlaps(box)]  # of nonzero area
    return bool(visible_boxes) and any(
        box.overlaps(content_box)
        for content_box in find_content_boxes(page)
        for box in visible_boxes
    )


def _is_signature_field(field: Any) -> bool:
    return field.get_inherited("/FT") == "/Sig" and not field.keys() & _ACTION_KEYS


def _is_signature_widget(annotation: Any) -> bool:
    return (
        annotation.get("/Subtype") == "/Widget"
        and _is_signature_field(annotation)
        and not annotation.get("/F", 0) & _NO_ZOOM_OR_NO_ROTATE
    )
