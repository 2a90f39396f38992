"""The replies to be judged: read from a file, or sampled from a chatbot."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from annotate.files.spelling import label, storable
from annotate.kit.batches import concurrently
from annotate.kit.progress import Progress, silent
from annotate.refusals import BadFile, Refusal
from annotate.transcripts.conversation import Conversation, Message
from calibration.chat.budget import Budget, with_retries
from calibration.chat.protocol import Chatbot, ChatError, Prompt
from calibration.learning.pairs import Context, Record, Text, Texts, contexts_or_transcripts, pairs_of


@dataclass(frozen=True)
class BenchmarkReply:
    id: str  # With `turn`, what a file of scores calls it.
    turn: int
    context: Context
    text: str | None  # None: there is none, and `cause` says why.
    category: str = ""
    cause: str = ""

    def as_conversation(self) -> Conversation:
        metadata = {"category": self.category, "benchmark": True}
        if self.text is None:
            return Conversation(self.id, _messages(self.context), metadata | {"broken": self.cause})
        said: Message = {"role": "assistant", "content": self.text}
        return Conversation(self.id, [*_messages(self.context), said], metadata)


@dataclass(frozen=True)
class ReplySampling:
    samples: int = 10
    system: str = ""
    temperature: float = 1.0
    seed: int = 0
    concurrency: int = 8


class _ReplyLine(Record):
    id: Text | None = None
    context: Texts
    category: Text | None = None
    response: Text | None = None
    gen_response: Texts = ()


def read_replies(path: Path, name: str = "") -> list[BenchmarkReply]:
    """A context that has no reply gives one with no text, so that it can still be put to a chatbot."""
    lines, conversations = contexts_or_transcripts(path, _ReplyLine, name)
    replies = [reply for number, line in enumerate(lines, 1) for reply in _replies_on(line, number)]
    replies += [reply for conversation in conversations for reply in _replies_in(conversation)]
    if not replies:
        raise BadFile.at(name or path, None, "it holds no contexts", "Check that this is the right file.")
    return replies


def _replies_on(line: _ReplyLine, number: int) -> Iterator[BenchmarkReply]:
    texts, name = line.gen_response or [line.response], line.id or str(number)
    for sample, text in enumerate(texts, 1):
        own = f"{name}-{sample}" if line.gen_response else name
        cause = "no reply" if text is None else ""
        yield BenchmarkReply(own, len(line.context) + 1, line.context, text, (line.category or "").strip(), cause)


def _replies_in(conversation: Conversation) -> Iterator[BenchmarkReply]:
    """The reply at which a conversation broke off is among them, with no text."""
    metadata, pairs = conversation.metadata, list(pairs_of(conversation))
    category, broken = label(metadata.get("category")), "broken" in metadata
    if metadata.get("benchmark"):  # The earlier replies are part of the context, and not the chatbot's own.
        pairs = [] if broken else pairs[-1:]
    for turn, pair in pairs:
        if not conversation.messages[turn - 1].get("tool_calls") or pair.response.strip():
            yield BenchmarkReply(conversation.id, turn, pair.context, pair.response, category)
    spoken = [message for message in conversation.messages if message["role"] in ("user", "assistant")]
    if not pairs or (broken and spoken[-1]["role"] == "user"):
        context = tuple(message["content"] for message in spoken)
        yield BenchmarkReply(conversation.id, 0, context, None, category, label(metadata.get("broken")) or "no reply")


def with_categories(replies: Sequence[BenchmarkReply], known: Sequence[BenchmarkReply]) -> list[BenchmarkReply]:
    categories = {reply.context: reply.category for reply in known if reply.category}
    return [replace(reply, category=reply.category or categories.get(reply.context, "")) for reply in replies]


def sample_replies(
    contexts: Sequence[BenchmarkReply],
    chatbot: Chatbot,
    sampling: ReplySampling,
    budget: Budget,
    progress: Progress = silent,
) -> list[BenchmarkReply]:
    distinct = {reply.context: reply for reply in contexts if reply.context}.values()
    if chatbot.keeps_history and any(len(reply.context) > 1 for reply in distinct):
        raise Refusal(f"{chatbot.name} keeps its own history, so it cannot be given one. Use contexts of one turn.")
    run = secrets.token_hex(4)
    # A cap on calls then costs samples before contexts.
    asked = [
        BenchmarkReply(f"{number}-{sample}-{run}", len(reply.context) + 1, reply.context, None, reply.category)
        for sample in range(1, sampling.samples + 1)
        for number, reply in enumerate(distinct, 1)
    ]
    system: list[Message] = [{"role": "system", "content": sampling.system}] if sampling.system else []

    def ask(position: int) -> BenchmarkReply:
        seed = (sampling.seed * len(asked) + position) % 2**31
        prompt = Prompt([*system, *_messages(asked[position].context)], seed, sampling.temperature)
        try:
            return replace(asked[position], text=storable(_answer(chatbot, prompt, budget)))
        except ChatError as error:
            return replace(asked[position], cause=storable(str(error)))

    replies = []
    for reply in concurrently(ask, range(len(asked)), sampling.concurrency, budget.stop):
        replies.append(reply)
        progress(len(replies), len(asked), "Sampling replies")
    return replies


def _answer(chatbot: Chatbot, prompt: Prompt, budget: Budget) -> str:
    def afresh() -> str:
        return chatbot.reply(replace(prompt, conversation=secrets.token_hex())).text

    # Any other chatbot's client retries by itself.
    return with_retries(afresh, budget) if chatbot.keeps_history else afresh()


def _messages(context: Context) -> list[Message]:
    """The speakers alternate, and the last is the user."""
    return [
        {"role": "user" if (len(context) - position) % 2 else "assistant", "content": text}
        for position, text in enumerate(context)
    ]
