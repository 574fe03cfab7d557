"""Builds the module's wheel for pip (PEP 517). Any other backend would have to be downloaded first."""

from __future__ import annotations

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

MODULE_FILES = ["drover/__init__.py", "drover/py.typed"]
MANIFEST = json.loads(Path("package.json").read_text())
STEM = f"drover-{MANIFEST['version']}"
METADATA = f"""Metadata-Version: 2.1
Name: drover
Version: {MANIFEST['version']}
Summary: A concurrent.futures executor for drover, the workflow runner
License: {MANIFEST['license']}
Requires-Python: >=3.9
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: drover\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def write_wheel(folder: str, contents: dict[str, bytes]) -> str:
    info, name = f"{STEM}.dist-info", f"{STEM}-py3-none-any.whl"
    files = {**contents, f"{info}/METADATA": METADATA.encode(), f"{info}/WHEEL": WHEEL.encode()}
    files[f"{info}/LICENSE"] = Path("LICENSE").read_bytes()
    with zipfile.ZipFile(Path(folder, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
        wheel.writestr(f"{info}/RECORD", "".join(record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n")
    return name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    return write_wheel(wheel_directory, {name: Path("python", name).read_bytes() for name in MODULE_FILES})


def build_editable(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    return write_wheel(wheel_directory, {"drover.pth": bytes(Path("python").resolve())})


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    sources = ["pyproject.toml", "package.json", "LICENSE", *(f"python/{n}" for n in ["backend.py", *MODULE_FILES])]
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        for path in sources:
            archive.add(path, f"{STEM}/{path}")
        entry = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        entry.size = len(METADATA)
        archive.addfile(entry, io.BytesIO(METADATA.encode()))
    return f"{STEM}.tar.gz"
