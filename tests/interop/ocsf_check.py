"""Validates a file of OCSF 1.8.0 events, and prints how many it has."""

import json
import sys
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

SCHEMA = OcsfJsonSchemaEmbedded(get_ocsf_schema(version="1.8.0"))


@cache
def validator(class_uid: int, *profiles: str) -> Draft202012Validator:
    name = SCHEMA.lookup_class_name_from_uid(class_uid)
    return Draft202012Validator(SCHEMA.get_class_schema(name, list(profiles)))


def main(path: Path) -> int:
    events = [json.loads(line) for line in path.read_bytes().splitlines()]
    status = 0
    for event in events:
        profiles = event["metadata"].get("profiles", [])
        for error in validator(event["class_uid"], *profiles).iter_errors(event):
            print(event["type_uid"], error.json_path, error.message, file=sys.stderr)
            status = 1
    print(len(events))
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
