"""Turns a kernel's messages into the lines that E2B's SDKs read."""

import time
from typing import Any

Line = dict[str, Any]

CHART = "application/vnd.cairn.chart+json"
FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    CHART: "chart",
}


def line_of(kind: str, content: dict[str, Any]) -> Line | None:
    match kind:
        case "execute_input":
            return {"type": "number_of_executions", "execution_count": content["execution_count"]}
        case "stream":
            return {"type": content["name"], "text": content["text"], "timestamp": time.time_ns()}
        case "execute_result" | "display_data" | "update_display_data":
            return result(content["data"]) | {"is_main_result": kind == "execute_result"}
        case "error":
            return error(content["ename"], content["evalue"], "\n".join(content["traceback"]))
    return None


def result(data: dict[str, Any]) -> Line:
    line = {FIELDS[mime]: value for mime, value in data.items() if mime in FIELDS}
    text = line.get("text")
    # Programs written for E2B expect a string's text without its quotes.
    if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        line["text"] = text[1:-1]
    return line | {"type": "result", "extra": {mime: value for mime, value in data.items() if mime not in FIELDS}}


def error(name: str, value: str, traceback: str = "") -> Line:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}
