"""What a pretrained model needs: the optional libraries, and its files, by hub name or folder.

Only ONNX and safetensors weights are opened, since a pickle can run code. A model that has both is run from its ONNX
file, whichever is cached, since the fingerprint is that of the weights.
"""

import fnmatch
import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from annotate.refusals import BadFile, Refusal

Extra = Literal["models", "train"]
_MODELS = ("huggingface_hub", "onnxruntime", "sklearn", "tokenizers")
_MODULES = {"models": _MODELS, "train": (*_MODELS, "torch", "transformers")}

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_FILTER = "unitary/toxic-bert"  # It has no ONNX file, so it needs the train extra.
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w.-]*)?")
ONNX_FILES = ("onnx/model.onnx", "model.onnx")
_SMALL_FILES = ["*config.json", "*token*.json", "*.index.json", "vocab.*", "merges.txt", "*.model", "*.jinja"]
_SAFETENSORS = "model*.safetensors"


def installed(extra: Extra) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def require(extra: Extra, purpose: str) -> None:
    if not installed(extra):
        raise Refusal(f"{purpose} needs the {extra} extra. In a checkout, run: pip install '.[{extra}]'")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    weights: tuple[Path, ...]

    @property
    def is_onnx(self) -> bool:
        return self.weights[0].suffix == ".onnx"

    @cached_property
    def digest(self) -> str:
        """Changes when the weights do, and not when they move."""
        total = hashlib.sha256()
        for path in self.weights:
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()[:16]

    def settings(self, file: str) -> dict[str, Any]:
        path = self.folder / file
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise BadFile.at(path, None, "it is not a JSON object", "Download the model again.") from error


def find_model(name: str, *, onnx: bool = True) -> ModelFiles:
    """`name` is a folder, owner/model or owner/model@revision."""
    require("models", f"The model {name}")
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if not HUB_NAME.fullmatch(name):
            raise Refusal(f"{name} is neither a folder nor a hub name such as owner/model. Check the path.")
        folder = _from_hub(name, onnx)
    if found := _files_in(name, folder, onnx):
        return found
    wanted = "ONNX or safetensors" if onnx else "safetensors"
    raise Refusal(f"{name} lacks a config.json, a tokenizer or {wanted} weights. Name a model that has all three.")


def is_downloaded(name: str) -> bool:
    return bool((cached := _cached(name)) and (found := _files_in(name, cached, True)) and found.is_onnx)


def _files_in(name: str, folder: Path, onnx: bool) -> ModelFiles | None:
    present = {path.relative_to(folder).as_posix() for path in [*folder.glob("*"), *folder.glob("onnx/*")]}
    graph = _onnx_among(present) if onnx else None
    weights = (folder / graph,) if graph else tuple(sorted(folder.glob(_SAFETENSORS)))
    has_tokenizer = any(file.startswith(("tokenizer.", "vocab.")) or file.endswith(".model") for file in present)
    return ModelFiles(name, folder, weights) if weights and has_tokenizer and "config.json" in present else None


def _onnx_among(files: Collection[str]) -> str | None:
    return next((file for file in ONNX_FILES if file in files and "tokenizer.json" in files), None)


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = name.partition("@")
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision or None)
    except ValueError as error:
        raise Refusal(f"{name} is neither a folder nor a hub name: {error}") from error
    return Path(config).parent if isinstance(config, str) else None


def _from_hub(name: str, onnx: bool) -> Path:
    """A model stays at the commit that this machine has, so that scores do not move when its publisher updates it."""
    cached = _cached(name)
    found = cached and _files_in(name, cached, onnx)
    if found and (found.is_onnx or not onnx or _lacks_onnx(found.folder).exists()):
        return found.folder
    repository, _, pinned = name.partition("@")
    try:
        return _download(repository, cached.name if cached else pinned or None, onnx)
    except Exception as error:  # The hub client has changed HTTP library twice, and lets each one's errors through.
        cause = str(error).strip().partition("\n")[0][:160]
        if found:
            raise Refusal(
                f"Only the safetensors weights of {name} are here. An ONNX file comes first, and the model hub could "
                f"not be asked for one ({cause}). Run this once with the network, or name the folder {found.folder}."
            ) from error
        raise Refusal(
            f"{name} is not a folder, and could not be downloaded from the model hub ({cause}). "
            "Check the name and the network, or give a folder that holds the model."
        ) from error


def _download(repository: str, revision: str | None, onnx: bool) -> Path:
    """File by file, as `transformers` does: some mirrors of the hub cannot list a commit's tree."""
    import huggingface_hub

    folder = Path(huggingface_hub.hf_hub_download(repository, "config.json", revision=revision)).parent
    published = [file.rfilename for file in huggingface_hub.model_info(repository, revision=revision).siblings or []]
    graph = _onnx_among(published)
    weights = f"{graph}*" if graph and onnx else _SAFETENSORS  # A large graph keeps its numbers in model.onnx_data.
    for pattern in [*_SMALL_FILES, weights]:  # The graph comes last, since with it the model counts as whole.
        for file in sorted(fnmatch.filter(published, pattern), reverse=True):
            huggingface_hub.hf_hub_download(repository, file, revision=folder.name)
    if not graph:
        _lacks_onnx(folder).parent.mkdir(parents=True, exist_ok=True)
        _lacks_onnx(folder).touch()
    return folder


def _lacks_onnx(snapshot: Path) -> Path:
    """A mark, beside the cache's own, that this commit has no ONNX file. With it, loading needs no network."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / "calibrater-onnx"
