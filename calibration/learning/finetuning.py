"""A transformer that reads context and reply together, trained by torch."""

import math
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from annotate.kit.progress import Progress
from annotate.kit.scratch import ScratchFolder
from calibration.learning.hub import ModelFiles, find_model
from calibration.learning.manifest import Manifest, Settings
from calibration.learning.pairs import LabelledPair, Pair
from calibration.learning.pretrained import (
    TextClassifier,
    best_device,
    has_fast_bfloat16,
    loading,
    open_with_torch,
    padded,
    token_limit,
)

ENCODER = "encoder"
WARM_UP = 0.1
_SORTED_BATCHES = 20


class FineTuned:
    def __init__(self, folder: Path, manifest: Manifest, draft: ScratchFolder | None = None) -> None:
        self._folder, self._settings = folder, manifest.settings
        self._draft = draft  # Holds the weights until they are saved.
        self._network = TextClassifier(find_model(str(folder)))
        self._bad = np.array([kind.is_bad for kind in manifest.kinds])
        if len(self._network.labels) != len(self._bad):
            raise ValueError("the weights are of another model")
        self.digest = self._network.fingerprint

    @classmethod
    def load(cls, folder: Path, manifest: Manifest) -> Self:
        return cls(folder / ENCODER, manifest)

    def save(self, folder: Path) -> None:
        shutil.copytree(self._folder, folder / ENCODER)

    def probabilities(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, list[str]]:
        read = [_windows(self._network.tokenizer, pair, self._settings) for pair in pairs]
        rows = self._network.probabilities([part for parts, _ in read for part in parts])
        by_pair = np.split(rows, np.cumsum([len(parts) for parts, _ in read])[:-1])
        return np.array([own[own[:, self._bad].sum(1).argmax()] for own in by_pair]), [note for _, note in read]


def settle(settings: Settings, files: ModelFiles) -> Settings:
    """Fill in what was left open. A narrow model wants a larger step than BERT's usual one."""
    narrow = files.settings("config.json").get("hidden_size", 768) < 512
    defaults = {"epochs": 3, "learning_rate": 1e-4 if narrow else 3e-5, "batch_size": 32}
    limit = {"max_tokens": min(settings.max_tokens or 256, token_limit(files))}
    return Settings(**defaults | settings.model_dump(exclude_none=True) | limit)


def fine_tune(
    files: ModelFiles, manifest: Manifest, examples: Sequence[LabelledPair], progress: Progress
) -> tuple[FineTuned, int]:
    """The classifier, and how many pairs were too long to be learned whole."""
    import torch
    from transformers import get_linear_schedule_with_warmup

    torch.manual_seed(manifest.settings.seed)
    tokenizer, network = _open(files, manifest)
    read = [_windows(tokenizer.backend_tokenizer, example.pair, manifest.settings) for example in examples]
    targets = np.array([manifest.kinds.index(example.kind) for example in examples])
    weights = np.array([example.weight for example in examples], np.float32)
    names = {"input_ids", "attention_mask", *tokenizer.model_input_names}
    batches = list(_batches([len(parts[0]) for parts, _ in read], manifest.settings))
    optimiser = torch.optim.AdamW(network.parameters(), manifest.settings.learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) * WARM_UP, len(batches))
    device = network.device.type
    for done, rows in enumerate(batches, 1):
        batch = padded([read[row][0][0] for row in rows], tokenizer.pad_token_id)
        with torch.autocast(device, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            logits = network(**{key: torch.tensor(batch[key], device=device) for key in names & batch.keys()}).logits
        wanted = torch.tensor(targets[rows], device=device)
        losses = torch.nn.functional.cross_entropy(logits.float(), wanted, reduction="none")
        (losses * torch.tensor(weights[rows] / weights.mean(), device=device)).mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        progress(done, len(batches), f"Fine-tuning on {device}")
    return _saved(tokenizer, network, manifest), sum(bool(note) for _, note in read)


def _windows(tokenizer: Any, pair: Pair, settings: Settings) -> tuple[list[Any], str]:
    """The whole reply, in parts if need be, each after the end of the context; and a note if it did not all fit."""
    room = (settings.max_tokens or 0) - tokenizer.num_special_tokens_to_add(True)
    context = tokenizer.encode("\n".join(pair.context) * settings.reads_context, add_special_tokens=False)
    reply = tokenizer.encode(pair.response, add_special_tokens=False)
    notes = []
    if len(context) > (kept := max(room // 2, room - len(reply))):
        notes.append(f"read the last {kept} of the context's {len(context)} tokens")
        context = tokenizer.encode("\n".join(pair.context)[context.offsets[-kept][0] :], add_special_tokens=False)
        context.truncate(kept, direction="left")
    reply.truncate(room - len(context))
    parts = [reply, *reply.overflowing]
    if len(parts) > 1:
        notes.append(f"read the reply in {len(parts)} parts, and took the worst")
    return [tokenizer.post_process(context, part) for part in parts], "; ".join(notes)


def _open(files: ModelFiles, manifest: Manifest) -> tuple[Any, Any]:
    names = {number: " / ".join(filter(None, kind)) for number, kind in enumerate(manifest.kinds)}
    with loading(files):
        tokenizer, network = open_with_torch(
            files,
            "AutoModelForSequenceClassification",
            id2label=names,
            label2id={name: number for number, name in names.items()},
            problem_type="single_label_classification",
            ignore_mismatched_sizes=True,
        )
        if tokenizer.pad_token_id is None:
            raise ValueError("it has no padding token, so it is not a text encoder")
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.backend_tokenizer.no_padding()
    network.get_input_embeddings().requires_grad_(False)  # A large table, of which a batch touches few rows.
    return tokenizer, network.to(best_device()).float().train()


def _batches(lengths: Sequence[int], settings: Settings) -> Iterator[np.ndarray]:
    """Shuffled, but with like lengths together, so that little is spent on padding."""
    random, size, sizes = np.random.default_rng(settings.seed), settings.batch_size or 1, np.array(lengths)
    for _ in range(settings.epochs or 1):
        order = random.permutation(len(sizes))
        pools = np.array_split(order, math.ceil(len(order) / (size * _SORTED_BATCHES)))
        order = np.concatenate([pool[np.argsort(sizes[pool], kind="stable")] for pool in pools])
        batches = np.array_split(order, math.ceil(len(order) / size))
        yield from (batches[at] for at in random.permutation(len(batches)))


def _saved(tokenizer: Any, network: Any, manifest: Manifest) -> FineTuned:
    """Read back from disk, so that what is measured is what will be used."""
    draft = ScratchFolder()
    folder = draft.path / ENCODER
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return FineTuned(folder, manifest, draft)
