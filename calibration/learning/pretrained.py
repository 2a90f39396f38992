"""Pretrained transformers, on ONNX Runtime or torch. Nothing here cuts a text short."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from annotate.files.spelling import storable
from annotate.kit.batches import batches
from annotate.refusals import Refusal
from calibration.learning.hub import DEFAULT_ENCODER, ModelFiles, find_model, require

_TOKENS_A_BATCH = 1024
_WORDS_KEPT = 50_000

Forward = Callable[[dict[str, np.ndarray]], np.ndarray]  # From a batch of token ids to the model's first output.


class _Transformer:
    def __init__(self, files: ModelFiles, auto_class: str) -> None:
        if not files.is_onnx:
            require("train", f"{files.name} has no ONNX file, so it")
        with loading(files):
            self.tokenizer, self._forward = _open_onnx(files) if files.is_onnx else _open_torch(files, auto_class)
        self.name = files.name
        self.fingerprint = files.digest
        self.max_tokens = token_limit(files)
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self._pad_id = files.settings("config.json").get("pad_token_id") or 0

    def tokens(self, text: str) -> Any:
        return self.tokenizer.encode(storable(text), add_special_tokens=False)

    def _outputs(self, encodings: Sequence[Any]) -> Iterator[tuple[int, np.ndarray]]:
        """Each input's position and output, longest first, in batches of about the same number of tokens."""
        order = sorted(range(len(encodings)), key=lambda at: -len(encodings[at]))
        start = 0
        while start < len(order):
            rows = order[start : start + max(1, _TOKENS_A_BATCH // max(1, len(encodings[order[start]])))]
            yield from zip(rows, self._forward(padded([encodings[at] for at in rows], self._pad_id)), strict=True)
            start += len(rows)

    def _pieces(self, text: str, size: int, overlap: int = 0) -> list[Any]:
        tokens = self.tokens(text)
        tokens.truncate(size, stride=overlap)
        return [tokens, *tokens.overflowing]


class SentenceEncoder(_Transformer):
    WINDOW = 256  # Sentence encoders are trained on short texts, and blur long ones.

    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files, "AutoModel")
        probe = self.tokenizer.encode("a")
        output = self._forward(padded([probe], self._pad_id))
        if output.ndim != 3:
            raise Refusal(f"{self.name} gives no word vectors. Name a sentence encoder, such as {DEFAULT_ENCODER}.")
        self.width = output.shape[-1]
        self._lone: dict[str, np.ndarray] = {}

    def word_vectors(self, texts: Sequence[str]) -> list[np.ndarray]:
        """For each text, a row per token. A long text is read in windows."""
        size = min(self.max_tokens, self.WINDOW) - self.tokenizer.num_special_tokens_to_add(False)
        owned = [(at, piece) for at, text in enumerate(texts) for piece in self._pieces(text, size)]
        encodings = [self.tokenizer.post_process(piece) for _, piece in owned]
        outputs = dict(self._outputs(encodings))
        parts: list[list[np.ndarray]] = [[] for _ in texts]
        for row, (owner, _) in enumerate(owned):
            parts[owner].append(outputs[row][: len(encodings[row])])
        return [np.concatenate(part) for part in parts]

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector per text, so that a dot product is a cosine."""
        vectors: dict[str, np.ndarray] = {}
        for chunk in by_length(texts, 256):
            vectors |= {text: words.mean(0) for text, words in zip(chunk, self.word_vectors(chunk), strict=True)}
        means = np.array([vectors[text] for text in texts], np.float32).reshape(len(texts), self.width)
        return means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-9)

    def lone_words(self, words: Collection[str]) -> dict[str, np.ndarray]:
        """Each read alone, since in a sentence it takes on its neighbours. Words recur, so they are remembered."""
        known = self._lone
        new = [word for word in words if word not in known]
        known.update(zip(new, self.encode(new), strict=True))
        if len(known) > _WORDS_KEPT:
            self._lone = {}
        return {word: known[word] for word in words}


class TextClassifier(_Transformer):
    def __init__(self, files: ModelFiles) -> None:
        config = files.settings("config.json")
        if not any("SequenceClassification" in kind for kind in config.get("architectures") or []):
            raise Refusal(f"{files.name} is not a text-classification model. Name one that is.")
        super().__init__(files, "AutoModelForSequenceClassification")
        named = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        self.labels: list[str] = [named[key] for key in sorted(named, key=int)]
        self._independent = len(self.labels) == 1 or config.get("problem_type") == "multi_label_classification"

    def label(self, wanted: str) -> str:
        """The model's own spelling of a label."""
        for label in self.labels:
            if label.casefold() == wanted.casefold():
                return label
        raise Refusal(f"{self.name} has no label {wanted!r}. Use one of: {', '.join(self.labels)}.")

    def classify(self, inputs: Sequence[str | tuple[str, str]]) -> list[dict[str, float] | None]:
        """Each text's or pair's probability of each label; None for one that is too long. See `windows`."""
        texts = [(given,) if isinstance(given, str) else given for given in inputs]
        encodings = [self.tokenizer.encode(*map(storable, parts)) for parts in texts]
        fitting = [at for at, encoding in enumerate(encodings) if len(encoding) <= self.max_tokens]
        rows = dict(zip(fitting, self.probabilities([encodings[at] for at in fitting]).tolist(), strict=True))
        return [dict(zip(self.labels, rows[at], strict=True)) if at in rows else None for at in range(len(inputs))]

    def probabilities(self, encodings: Sequence[Any]) -> np.ndarray:
        from scipy.special import expit, softmax

        logits = np.zeros((len(encodings), len(self.labels)))
        for row, output in self._outputs(encodings):
            logits[row] = output
        return expit(logits) if self._independent or not len(logits) else softmax(logits, axis=1)

    def windows(self, text: str, beside: str = "") -> list[str]:
        """Overlapping parts of a text that cover it, each short enough to classify paired with `beside`."""
        text = storable(text)
        # A part cut in mid-word can take a few more tokens when it is read again.
        size = self.max_tokens - len(self.tokens(beside)) - self.tokenizer.num_special_tokens_to_add(True) - 8
        if size < 8 or len(self.tokens(text)) <= size:
            return [text]
        return [text[piece.offsets[0][0] : piece.offsets[-1][1]] for piece in self._pieces(text, size, size // 8)]


def load_encoder(name: str = DEFAULT_ENCODER, *, onnx: bool = True) -> SentenceEncoder:
    files = find_model(name, onnx=onnx)
    return _load(SentenceEncoder, files, files.weights[0].stat().st_mtime_ns)


def load_classifier(name: str) -> TextClassifier:
    files = find_model(name)
    return _load(TextClassifier, files, files.weights[0].stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(kind: Any, files: ModelFiles, modified: int) -> Any:
    """Scorers share a loaded model until its weights change on disk."""
    return kind(files)


def token_limit(files: ModelFiles) -> int:
    config = files.settings("config.json")
    # RoBERTa's positions start after its padding id.
    unusable = 2 if "roberta" in config.get("model_type", "") else 0
    positions = config.get("max_position_embeddings", 512) - unusable
    return int(min(files.settings("tokenizer_config.json").get("model_max_length", positions), positions))


def by_length(texts: Iterable[str], size: int) -> Iterator[list[str]]:
    """The distinct texts in batches. Like lengths go together, so that little is spent on padding."""
    return batches(sorted(set(texts), key=lambda text: (len(text), text)), size)


def padded(encodings: Sequence[Any], pad_id: int) -> dict[str, np.ndarray]:
    shape = (len(encodings), max(map(len, encodings)))
    ids, types, mask = np.full(shape, pad_id, np.int64), np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    for row, encoding in enumerate(encodings):
        size = len(encoding)
        ids[row, :size], types[row, :size], mask[row, :size] = encoding.ids, encoding.type_ids, 1
    return {"input_ids": ids, "token_type_ids": types, "attention_mask": mask}


@contextmanager
def loading(files: ModelFiles) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime, tokenizers and safetensors raise direct subclasses of Exception.
        cause = str(error).strip().partition("\n")[0][:200]
        raise Refusal(f"{files.name} cannot be loaded ({cause}). Check that it is whole, and of this kind.") from error


def open_with_torch(files: ModelFiles, auto_class: str, **options: Any) -> tuple[Any, Any]:
    """A tokenizer and a model, with neither a pickle nor the publisher's code."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
    kind = getattr(transformers, auto_class)
    return tokenizer, kind.from_pretrained(files.folder, use_safetensors=True, trust_remote_code=False, **options)


def best_device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def has_fast_bfloat16(device: str) -> bool:
    """Where the hardware has it, it about doubles the speed. Where it is emulated, it is far slower."""
    import torch

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return device == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def _open_onnx(files: ModelFiles) -> tuple[Any, Forward]:
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdigit() else 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Leave idle cores to the web server.
    session = onnxruntime.InferenceSession(str(files.weights[0]), options, providers=["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]

    def forward(batch: dict[str, np.ndarray]) -> np.ndarray:
        return session.run(None, {name: batch[name] for name in names})[0]

    return Tokenizer.from_file(str(files.folder / "tokenizer.json")), forward


def _open_torch(files: ModelFiles, auto_class: str) -> tuple[Any, Forward]:
    import torch

    tokenizer, (model, report) = open_with_torch(files, auto_class, output_loading_info=True)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"it has no trained weights for {missing[0]}")
    model.to(best_device()).float().eval()
    names = ["input_ids", "attention_mask", *({"token_type_ids"} & set(tokenizer.model_input_names))]

    def forward(batch: dict[str, np.ndarray]) -> np.ndarray:
        with torch.inference_mode():
            return model(**{name: torch.from_numpy(batch[name]).to(model.device) for name in names})[0].cpu().numpy()

    return tokenizer.backend_tokenizer, forward
