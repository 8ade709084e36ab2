"""Name a model, and find its GGUF file on disk. Nothing here uses the network or a heavy import."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from ..protocol import ModelError

# A new layout or a changed conversion gets a new folder, so that no release reads another's files.
_LAYOUT = "v1"
_READY = "ready"
CONVERTED_PREFIX = "q8_0-"  # whatever the precision: files converted earlier are found by this name
_PREFERRED_QUANTISATIONS = ("q4_k_m", "q5_k_m", "q8_0", "q4_0")
_SHARD = re.compile(r"-(\d{5})-of-\d{5}\.gguf$")


class Source(Struct, frozen=True):
    location: str  # a repository, or an absolute path
    selector: str = ""  # part of the name of one of the repository's GGUF files
    is_path: bool = False

    @property
    def name(self) -> str:
        if self.is_path:
            return Path(self.location).name
        return f"{self.location}:{self.selector}" if self.selector else self.location


DEFAULT = Source("Qwen/Qwen2.5-Coder-7B-Instruct-GGUF")
FALLBACK = Source("HuggingFaceTB/SmolLM3-3B")
EARLIER_FALLBACK = Source("HuggingFaceTB/SmolLM2-1.7B-Instruct")  # used where it is already on disk


def parse_source(model: str | Path) -> Source:
    path = os.path.abspath(os.path.expanduser(model))
    repository = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w./-]+))?", str(model), re.ASCII)
    if isinstance(model, Path) or os.path.exists(path) or not repository or repository[1].endswith(".gguf"):
        return Source(path, is_path=True)
    return Source(repository[1], repository[2] or "")


def default_cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else "~/.cache", "adaptive-agent", "models")


class Cache:
    """A folder per model. Its `ready` file, written last, names the GGUF file."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, source: Source) -> Path:
        name = re.sub(r"[^\w.-]+", "--", source.name, flags=re.ASCII)[:100]
        if source.is_path:
            name = f"{name}-{hashlib.sha256(os.fsencode(source.location)).hexdigest()[:12]}"
        return self.root / _LAYOUT / name

    def make_prefix_folder(self) -> str:
        """Its path, or nothing if it cannot be written: a read-only cache still serves its models."""
        folder = self.root / _LAYOUT / "prefixes"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            return ""
        return str(folder) if os.access(folder, os.W_OK) else ""

    def default_source(self) -> Source:
        """The best model on disk, or else the one to fetch."""
        return next((one for one in (DEFAULT, FALLBACK, EARLIER_FALLBACK) if self.find(one)), DEFAULT)

    def find(self, source: Source) -> Path | None:
        """None if there is work to do first. Raises ModelError for a path that holds no model."""
        if source.is_path:
            try:
                return self._find_path(source)
            except OSError as error:
                raise ModelError("unavailable", f"Cannot read {source.location}: {error.strerror}.") from None
        try:
            file = self.folder(source) / os.fsdecode((self.folder(source) / _READY).read_bytes())
            return file if file.is_file() else None
        except (OSError, ValueError):
            return None

    def mark_ready(self, source: Source, file: Path) -> None:
        folder = self.folder(source)
        draft = folder / f"{_READY}.part"
        draft.write_bytes(os.fsencode(file.relative_to(folder) if file.is_relative_to(folder) else file))
        draft.replace(folder / _READY)

    def converted_file(self, source: Source, weights_folder: Path) -> Path:
        """Its name changes whenever the weights, the tokenizer or the configuration do."""
        inputs = [
            file for file in weights_folder.iterdir() if file.suffix in (".safetensors", ".json", ".jinja")
        ]
        stamp = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in inputs)
        digest = hashlib.sha256(ascii(stamp).encode()).hexdigest()[:12]
        return self.folder(source) / f"{CONVERTED_PREFIX}{digest}.gguf"

    def _find_path(self, source: Source) -> Path | None:
        path = Path(source.location)
        if not path.exists():
            raise ModelError(
                "unavailable",
                f"There is no model at {path}. Name a GGUF file, a folder of safetensors, "
                "or a Hugging Face repository as owner/name.",
            )
        if path.is_dir():
            names = [file.name for file in path.iterdir()]
            if chosen := choose_gguf(names, ""):
                path /= chosen[0]
            elif any(name.endswith(".safetensors") for name in names):
                converted = self.converted_file(source, path)
                return converted if converted.is_file() else None
            else:
                raise ModelError("unavailable", f"{path} holds no GGUF or safetensors file.")
        if path.is_file():
            with path.open("rb") as file:
                if file.read(4) == b"GGUF":
                    return path
        raise ModelError("unavailable", f"{path} is not a GGUF file. For safetensors, name their folder.")


def choose_gguf(names: Iterable[str], selector: str) -> list[str]:
    """One model's files, in order: a single file if there is one, or else all of its shards."""
    files = [name for name in names if name.endswith(".gguf") and "mmproj" not in name.lower()]
    for wanted in [selector] if selector else [*_PREFERRED_QUANTISATIONS, ""]:
        pattern = rf"(?<![a-z0-9]){re.escape(wanted)}" if wanted else ""
        if matches := [name for name in files if re.search(pattern, name, re.I)]:
            best = min(matches, key=lambda name: (bool(_SHARD.search(name)), len(name), name))
            if not _SHARD.search(best):
                return [best]
            stem = _SHARD.sub("", best)
            return sorted(name for name in files if _SHARD.search(name) and _SHARD.sub("", name) == stem)
    return []
