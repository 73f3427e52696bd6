"""`python -m reportgen.record` prints the JSON schema of the record."""

import json

from reportgen.record.codec import build_schema

if __name__ == "__main__":
    print(json.dumps(build_schema(), indent=2))
