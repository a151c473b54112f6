"""The checkpoint file: a ZIP archive, whose checksums show damage, of a JSON document and the numbers of its arrays."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from revpy import __version__
from revpy.engine.outputs import replacing
from revpy.errors import RevError

FORMAT = 1
_DOCUMENT, _NUMBERS = "checkpoint.json", "numbers.bin"
_DTYPES = {"f": "<f8", "i": "<i8"}


def write(path: Path, contents: dict[str, Any]) -> None:
    numbers = bytearray()

    def place(array: Any) -> dict[str, Any]:
        kind, offset = array.dtype.kind, len(numbers)
        numbers.extend(array.astype(_DTYPES[kind]).tobytes())
        return {"array": kind, "shape": array.shape, "offset": offset}

    document = json.dumps({"format": FORMAT, "revpy": __version__, **contents}, default=place)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_DOCUMENT, document)
        archive.writestr(_NUMBERS, numbers)


def read(path: Path) -> dict[str, Any]:
    def fetch(item: dict[str, Any]) -> Any:
        if "array" not in item:
            return item
        return np.ndarray(item["shape"], _DTYPES[item["array"]], numbers, item["offset"])

    if not path.is_file():
        raise RevError(f"there is no checkpoint '{path}' (looked for {path.absolute()})")
    try:
        with zipfile.ZipFile(path) as archive:
            document, numbers = archive.read(_DOCUMENT), archive.read(_NUMBERS)
        version = json.loads(document)["format"]
        if version > FORMAT:
            raise RevError(
                f"'{path}' has checkpoint format {version}, from a newer revpy; this one reads up to {FORMAT}"
            )
        contents: dict[str, Any] = json.loads(document, object_hook=fetch)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, OSError, RuntimeError):
        raise RevError(
            f"'{path}' is damaged, or is not a revpy checkpoint (those of RevBayes cannot be read)"
        ) from None
    return contents
