"""Fetch a repository's files from Hugging Face.

huggingface_hub supplies the address, the token, the mirror and its own cache, which is read if it already
holds a file. The bytes are fetched here because its downloads start again from nothing after an interruption.
"""

import errno
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hf
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from ..protocol import ModelError
from .job import OnProgress
from .machine import require_space

_TIMEOUT = max(30, hf.constants.HF_HUB_DOWNLOAD_TIMEOUT)
_ATTEMPTS = 4
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


class Refused(ModelError):
    """The hub answered that it will not serve this, so trying again is no use."""


def cached_snapshot(repository: str) -> Path | None:
    """The repository's folder in huggingface_hub's own cache. It may hold only some of the files."""
    root = Path(hf.constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    try:
        snapshot = root / "snapshots" / (root / "refs" / "main").read_text().strip()
    except OSError:
        return None
    return snapshot if snapshot.is_dir() else None


class Repository:
    """One commit of a repository, so that its files belong together."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._ignores_ranges = False
        with self._explained():
            info = hf.model_info(name, timeout=_TIMEOUT)
        self._commit = info.sha
        listed = (file.rfilename for file in info.siblings or [])
        self.files = [name for name in listed if not {"", ".."} & set(re.split(r"[/\\]", name))]

    def download(self, name: str, folder: Path, on_progress: OnProgress) -> Path:
        url = hf.hf_hub_url(self._name, name, revision=self._commit)
        with self._explained():
            metadata = hf.get_hf_file_metadata(url, timeout=_TIMEOUT)
        etag, size = metadata.etag or "", metadata.size or 0
        target = folder / name
        if target.is_file() and target.stat().st_size == size and _matches(target, etag):
            return target
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{target.name}.{hashlib.sha256(etag.encode()).hexdigest()[:12]}.part")
        partial.touch()
        require_space(folder, size - partial.stat().st_size, f"Downloading {self._name}")
        self._fetch(url, partial, size, on_progress)
        if (size and partial.stat().st_size != size) or not _matches(partial, etag):
            partial.unlink()
            raise ModelError("unavailable", f"{name} of {self._name} arrived damaged. Try again.")
        partial.replace(target)
        return target

    def _fetch(self, url: str, partial: Path, size: int, on_progress: OnProgress) -> None:
        failures = 0
        while (start := partial.stat().st_size) < size or not size:
            try:
                with self._explained():
                    self._fetch_from(start, url, partial, size, on_progress)
                return
            except ModelError as error:
                failures = 1 if partial.stat().st_size > start else failures + 1
                if isinstance(error, Refused) or failures == _ATTEMPTS or self._ignores_ranges:
                    raise

    def _fetch_from(self, start: int, url: str, partial: Path, size: int, on_progress: OnProgress) -> None:
        headers = {**build_hf_headers(), "accept-encoding": "identity"}
        if start:
            headers["range"] = f"bytes={start}-"
        session = hf.get_session()
        with session.stream("GET", url, headers=headers, follow_redirects=True, timeout=_TIMEOUT) as response:
            hf_raise_for_status(response)
            resumed = response.status_code == 206
            self._ignores_ranges = bool(start) and not resumed
            with partial.open("ab" if resumed else "wb") as file:
                for data in response.iter_bytes():
                    file.write(data)
                    if size > 10_000_000:
                        on_progress(f"Downloading {self._name}", min(file.tell(), size), size)
                file.flush()
                os.fsync(file.fileno())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        # The HTTP client under huggingface_hub, and so its errors, differ from one release to the next.
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                raise
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status in (401, 403, 404, 451):
                raise Refused(
                    "unavailable",
                    f"{self._name} cannot be downloaded (HTTP {status}): it does not exist, is gated, "
                    "or is blocked on this network.",
                ) from None
            reason = (
                f"HTTP {status}" if status else str(error).partition("\n")[0][:200] or type(error).__name__
            )
            raise ModelError(
                "unreachable",
                f"{self._name} cannot be downloaded from Hugging Face ({reason.rstrip('.')}). "
                "Check the network and try again; the download continues where it stopped.",
            ) from None


def _matches(file: Path, etag: str) -> bool:
    """The hub's ETag for a large file is its SHA-256."""
    if not re.fullmatch(r"[0-9a-f]{64}", etag):
        return True
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == etag
