"""The Hugging Face hub: whether it serves something, why not, and downloads through its cache."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from pbcl.errors import Unreachable, first_line
from pbcl.support.atomic import atomically

PROBE_SECONDS = 5
DOWNLOAD_TIMEOUT_SECONDS = 10
SILENCE_SECONDS = 60  # so long is no answer remembered, or every load would wait for the probe
TINY = "tiny"  # the one model that is built here and never downloaded
REFUSALS = {
    **dict.fromkeys((401, 404), "the hub has no such name, or it needs `hf auth login`"),
    403: "the hub, or a proxy, denies access",
    429: "the hub is limiting your requests; wait a few minutes, or use `hf auth login`",
}

NO_CERTIFICATES = (
    "Python cannot verify the host's certificate. On macOS, run Install Certificates.command in "
    "Python's folder; behind a proxy, set SSL_CERT_FILE"
)

Fetch = Callable[[str], Path]


class Answer(NamedTuple):
    obstacle: str
    expires: float = -inf


_answers: dict[tuple[str, str], Answer] = {}


def offline() -> bool:
    """The hub's own switch, which we honour for every download."""
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


def on_hub(name: str, kind: str = "model") -> bool:
    """Whether the hub serves `name`. A refusal is not remembered, as it may soon be lifted."""
    known = _answers.get((name, kind))
    if known is None or monotonic() >= known.expires:
        known = _answers[name, kind] = _ask(name, kind)
    return not known.obstacle


def why_unreachable(name: str, kind: str = "model") -> str:
    """What stood in the way when `on_hub` last asked, as a clause for a message; or ""."""
    if (name, kind) not in _answers:
        on_hub(name, kind)
    return _answers[name, kind].obstacle


def _ask(name: str, kind: str, file: str = "", revision: str | None = None) -> Answer:
    """Ask once, without the retries that make the loaders wait for minutes when offline."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    file = file or ("config.json" if kind == "model" else "README.md")
    try:
        url = hf_hub_url(name, file, repo_type=kind, revision=revision)
        get_hf_file_metadata(url, timeout=PROBE_SECONDS)
    except errors.HFValidationError:
        return Answer("that is not a name on the hub")
    except errors.OfflineModeIsEnabled:
        return Answer("HF_HUB_OFFLINE is set")
    except errors.HfHubHTTPError as error:
        if isinstance(error, errors.EntryNotFoundError) and file == "config.json":
            return Answer("", inf)  # the model is there, as an adapter without that file
        status = error.response.status_code
        passing = "the hub is out of order; try again in a few minutes"
        cause = passing if status >= 500 else REFUSALS.get(status, "the hub refuses")
        return Answer(f"HTTP {status}: {cause}")
    except Exception as error:  # the HTTP client, and so these types, vary with the hub's version
        cause = download_failure(error, "the hub does not answer: ")
        return Answer(cause, monotonic() + SILENCE_SECONDS)
    return Answer("", inf)


def download_failure(error: BaseException, preface: str = "") -> str:
    """Why a download failed. A missing certificate looks like a dead network, but is none."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return NO_CERTIFICATES
    return preface + first_line(error)


def model_available(name: str) -> bool:
    """Whether `name` is a folder, a model downloaded earlier, or one that the hub serves."""
    return name == TINY or Path(name).is_dir() or model_cached(name) or on_hub(name)


def model_cached(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    weights = ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"]
    weights.append("adapter_model.safetensors")
    try:
        return any(isinstance(try_to_load_from_cache(name, file), str) for file in weights)
    except ValueError:  # not the name of a repository
        return False


def model_folder(name: str, without: list[str]) -> Path:
    """A model's files, of which those that match `without` are not downloaded."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    if Path(name).is_dir():
        return Path(name)
    if on_hub(name):
        return Path(snapshot_download(name, ignore_patterns=without))
    found = (try_to_load_from_cache(name, file) for file in ("config.json", "adapter_config.json"))
    return Path(next(file for file in found if isinstance(file, str))).parent


def data_file(repository: str, file: str, revision: str | None = None) -> Path:
    """One file of a data set. Once it is downloaded, it needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, file, revision=revision, repo_type="dataset")
    if isinstance(cached, str):
        return Path(cached)
    if obstacle := _ask(repository, "dataset", file, revision).obstacle:
        raise Unreachable(f"{repository}: {obstacle}")
    return Path(hf_hub_download(repository, file, repo_type="dataset", revision=revision))


def load_split(repository: str, split: str) -> Any:
    """One split of a data set as a DataFrame."""
    import datasets

    reachable = Path(repository).is_dir() or on_hub(repository, "dataset")
    was_offline = datasets.config.HF_HUB_OFFLINE
    # Offline, `datasets` goes straight to what it downloaded earlier.
    datasets.config.HF_HUB_OFFLINE = was_offline or not reachable
    try:
        return datasets.load_dataset(repository, split=split).to_pandas()
    except Exception as error:  # a failed download surfaces as many types
        cause = download_failure(error) if reachable else why_unreachable(repository, "dataset")
        raise Unreachable(f"{repository}: {cause}") from None
    finally:
        datasets.config.HF_HUB_OFFLINE = was_offline


@contextmanager
def downloads_for(name: str) -> Iterator[Fetch]:
    """Yield a function from a URL to its cached file. If the block fails, they are not kept."""
    from urllib.request import urlopen

    from huggingface_hub import cached_assets_path

    files = []

    def fetch(url: str) -> Path:
        file = cached_assets_path("pbcl", name) / hashlib.sha256(url.encode()).hexdigest()[:16]
        files.append(file)
        if not file.exists():
            if offline():
                raise OSError("HF_HUB_OFFLINE is set")
            with (
                urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as answer,
                atomically(file) as draft,
            ):
                draft.write_bytes(answer.read())
        return file

    try:
        yield fetch
    except Exception:
        for file in files:  # an error page must not stay in the cache
            file.unlink(missing_ok=True)
        raise
