"""Reads a storage root as the OCFL 1.1 specification says. Messages are its validation codes."""

import hashlib
import json
import re
from datetime import datetime

URI = re.compile(r"[a-z][a-z0-9+.-]*:\S+")


def names_in(directory):
    return {entry.name for entry in directory.iterdir()}


def check_declaration(directory, value, code):
    assert [name for name in names_in(directory) if name.startswith("0=")] == [f"0={value}"], code
    assert (directory / f"0={value}").read_text() == f"{value}\n", code


def check_paths(block, code):
    paths = [path for listed in block.values() for path in listed]
    assert len(set(paths)) == len(paths), code
    assert all(part not in ("", ".", "..") for path in paths for part in path.split("/")), code


def read_inventory(directory):
    text = (directory / "inventory.json").read_bytes()
    inventory = json.loads(text)
    algorithm = inventory["digestAlgorithm"]
    assert algorithm == "sha512", "E025, W004"
    sidecar = (directory / f"inventory.json.{algorithm}").read_text().split()
    assert sidecar == [hashlib.new(algorithm, text).hexdigest(), "inventory.json"], "E060, E061"
    required = {"id", "type", "digestAlgorithm", "head", "manifest", "versions"}
    assert required <= set(inventory) <= required | {"contentDirectory", "fixity"}, "E036, E102"
    assert inventory["type"] == "https://ocfl.io/1.1/spec/#inventory", "E038"
    assert URI.fullmatch(inventory["id"]), "W005"
    check_paths(inventory["manifest"], "E099, E101")
    return text, inventory


def check_version(version, manifest):
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)",
                        version["created"]), "E049"
    assert datetime.strptime(version["created"][:19], "%Y-%m-%dT%H:%M:%S"), "E049"
    assert set(version["state"]) <= set(manifest), "E050"
    check_paths(version["state"], "E052, E095")
    assert isinstance(version["message"], str) and version["user"]["name"], "E094, E054, W007"
    assert URI.fullmatch(version["user"]["address"]), "W009"


def read_object(root):
    """The object's id, and the bytes of each logical path of its head version."""
    check_declaration(root, "ocfl_object_1.1", "E003, E007")
    text, inventory = read_inventory(root)
    manifest, content = inventory["manifest"], inventory.get("contentDirectory", "content")
    versions = [f"v{number + 1}" for number in range(len(inventory["versions"]))]
    assert set(inventory["versions"]) == set(versions), "E009, E010"
    assert inventory["head"] == versions[-1], "E040"
    own = {"inventory.json", "inventory.json.sha512"}
    assert names_in(root) == {"0=ocfl_object_1.1", *own, *versions}, "E001, E046"
    for name in versions:
        assert names_in(root / name) == {content, *own}, "E015, E016, W010"
        check_version(inventory["versions"][name], manifest)
    assert read_inventory(root / versions[-1])[0] == text, "E064"
    stored = {str(file.relative_to(root)): hashlib.sha512(file.read_bytes()).hexdigest()
              for name in versions for file in (root / name / content).rglob("*") if file.is_file()}
    assert stored == {path: digest.lower() for digest, paths in manifest.items()
                      for path in paths}, "E023, E092"
    assert set(manifest) == {digest for version in inventory["versions"].values()
                             for digest in version["state"]}, "E107"
    return inventory["id"], {path: (root / manifest[digest][0]).read_bytes() for digest, paths
                             in inventory["versions"][versions[-1]]["state"].items()
                             for path in paths}


def object_roots(directory):
    if any(name.startswith("0=") for name in names_in(directory)):
        return [directory]
    assert all(entry.is_dir() for entry in directory.iterdir()), "E072, E084"
    return [root for entry in directory.iterdir() for root in object_roots(entry)]


def hashed_path(identifier, config):
    """The community extension 0004."""
    digest = hashlib.new(config["digestAlgorithm"], identifier.encode()).hexdigest()
    size, count = config["tupleSize"], config["numberOfTuples"]
    return (*(digest[at * size:(at + 1) * size] for at in range(count)),
            digest[size * count:] if config["shortObjectRoot"] else digest)


def read_storage_root(root):
    """Each object's files, by its id."""
    check_declaration(root, "ocfl_1.1", "E076, E080")
    for entry in root.rglob("*"):
        assert not entry.is_symlink() and (entry.is_dir() or entry.stat().st_nlink == 1), "E090"
        assert not entry.is_dir() or names_in(entry), "E073"
    layout = json.loads((root / "ocfl_layout.json").read_text())
    assert layout["extension"] == "0004-hashed-n-tuple-storage-layout", "E071"
    assert layout["description"] and names_in(root / "extensions") == {layout["extension"]}, "E070"
    config = json.loads((root / "extensions" / layout["extension"] / "config.json").read_text())
    assert config["extensionName"] == layout["extension"]
    objects = {}
    for top in root.iterdir():
        for place in object_roots(top) if top.is_dir() and top.name != "extensions" else ():
            identifier, files = read_object(place)
            assert place.relative_to(root).parts == hashed_path(identifier, config), "E083"
            objects[identifier] = files
    return objects
