"""What a chapter asked for and could not get, and whether that can be had by now."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any

from pbcl.errors import Unreachable

# Every download passes through one of these. Each fails with False, None or Unreachable.
GATES = {
    "model_available": "pbcl.data.hub",
    "fetched": "pbcl.data.named",
    "load_wordnet": "pbcl.analysis.wordnet",
}
Request = tuple[str, ...]  # a gate, and its arguments


def watch(log: str) -> None:
    """In a chapter's kernel, before its first cell: write each failed request to `log`."""
    for gate, module in GATES.items():
        _watch(import_module(module), gate, Path(log))


def logged(log: Path) -> list[Request]:
    lines = log.read_text("utf-8").splitlines() if log.exists() else []
    return [tuple(json.loads(line)) for line in dict.fromkeys(lines)]


def granted(requests: set[Request]) -> set[Request]:
    """Those that succeed now. They are asked at once, as each may wait for a silent host."""
    for gate, *_ in requests:
        import_module(GATES[gate])
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(_succeeds, requests)
    return {request for request, answer in zip(requests, answers, strict=True) if answer}


def _watch(module: Any, gate: str, log: Path) -> None:
    original = getattr(module, gate)

    @wraps(original)
    def watched(*arguments: Any) -> Any:
        answer = None
        try:
            answer = original(*arguments)
            return answer
        finally:
            if _is_refusal(answer):
                with log.open("a", encoding="utf-8") as file:
                    print(json.dumps([gate, *map(str, arguments)]), file=file)

    setattr(module, gate, watched)


def _succeeds(request: Request) -> bool:
    gate, *arguments = request
    try:
        return not _is_refusal(getattr(import_module(GATES[gate]), gate)(*arguments))
    except Unreachable:
        return False


def _is_refusal(answer: Any) -> bool:
    return answer is None or answer is False
