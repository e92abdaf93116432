"""Results written by hand, for the commands that only read them."""

import json
import re


def measurement(test="seq-write", rate=100e6, **fields):
    """A verified disk headline at `rate` bytes a second. None removes a field."""
    block = fields.get("block_bytes") or (4096 if test.startswith("rand") else 1 << 20)
    made = {"resource": "disk", "test": test, "direction": "read" if "read" in test else "write",
            "scope": "total", "target": "/mnt", "engine": "io_uring", "block_bytes": block,
            "depth": 8, "workers": 1, "seconds": 5, "bytes_per_second": rate,
            "ops_per_second": rate / block, "margin": 0.01, "trust": "verified", **fields}
    return {name: value for name, value in made.items() if value is not None}


def latencies(*pairs):
    """The fields for a distribution of (nanoseconds, count) pairs, ascending."""
    every = [value for value, count in pairs for _ in range(count)]
    return {"histogram": {"value_ns": [value for value, _ in pairs],
                          "count": [count for _, count in pairs]},
            "latency_ns": {"p50": every[len(every) // 2], "p99": every[len(every) * 99 // 100],
                           "max": every[-1]}}


def result(*measurements, command="disk", **fields):
    numbered = [{"id": f"m{i}", **made} for i, made in enumerate(measurements, 1)]
    return {"format": 1, "complete": True, "version": "1.0.0", "command": command,
            "started": "2025-03-01T14:02:00Z", "measurements": numbered, "verdicts": [],
            "findings": [], **fields}


def save(path, document):
    path.write_text(json.dumps(document))
    return path


def filled(schema, text, number=3.0):
    """A result with every field of the schema present. `text(name)` gives each string."""
    def value(name, node):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        kind = node.get("type")
        if "enum" in node:
            return node["enum"][0]
        if kind == "object":
            return {field: value(field, inner) for field, inner in node["properties"].items()}
        if kind == "array":
            return [value(name, node["items"]) for _ in range(2)]
        if kind == "string":
            return "sda" if name == "below" else text(name)  # no device stands on itself
        return {"boolean": False, "integer": 1}.get(str(kind), number)

    return {**value("", schema), "complete": True}


def words(text):
    """The text with each run of white space as one space, so that wrapping does not matter."""
    return re.sub(r"\s+", " ", text)
