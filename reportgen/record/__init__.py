"""The stored record as msgspec Structs, from which the JSON schema is generated.

To add a field, add one line to its Struct, with a default so that stored records still decode.
"""

# Lazy, because the render process imports `record.storage` and must not load numpy.
lazy from reportgen.record.analysis import Record
lazy from reportgen.record.codec import build_schema, decode_record

__all__ = ["Record", "build_schema", "decode_record"]
