"""Puts the API's descriptors, and the data that the C++ code uses too, in the wheel.

Generated modules would tie the package to one protobuf release. Descriptors load in any.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_SHARED = {
    "devices/h100_xla.txtpb": "h100.txtpb",
    "autotune/problem/spellings.txt": "spellings.txt",
}


class DescriptorHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        project = root if (root / "PKG-INFO").exists() else root / "../.."
        self.scratch = tempfile.TemporaryDirectory()
        output = Path(self.scratch.name) / "api.binpb"
        if version == "editable":
            output = root / "src/autotuned/api.binpb"
        for source, name in _SHARED.items():
            build_data["force_include"][str(project / source)] = f"autotuned/{name}"
            if version == "editable":
                shutil.copy(project / source, root / "src/autotuned" / name)
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
        subprocess.run(
            [*protoc, f"-o{output}", "autotune/v1/service.proto"],
            cwd=project / "protos",
            check=True,
        )
        build_data["force_include"][str(output)] = "autotuned/api.binpb"
