"""Derives the blocking client, cairn._sync, from the asynchronous one at each build."""

import re
import shutil
from pathlib import Path
from typing import Any

import unasync
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Besides these, every name loses the prefix "Async".
BLOCKING_NAMES = {
    "aclose": "close",
    "aclosing": "closing",
    "aiter_bytes": "iter_bytes",
    "aread": "read",
    "async_make": "make",
    "async_pieces": "pieces",
    "async_sleep": "sleep",
    "handle_async_request": "handle_request",
    "push_async_callback": "callback",
}


class BlockingClientHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        package = Path(self.root, "src", "cairn")
        source, target = package / "_async", package / "_sync"
        files = sorted(source.glob("*.py"))
        prefixed = {
            "Async" + name: name for file in files for name in re.findall(r"\bAsync(\w+)", file.read_text("utf-8"))
        }
        shutil.rmtree(target, ignore_errors=True)
        rule = unasync.Rule(str(source), str(target), prefixed | BLOCKING_NAMES)
        unasync.unasync_files([str(file) for file in files], [rule])
