"""What a scorer is: a conversation in, numbers with reasons out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from annotate.files.documents import Schema
from annotate.rubrics.schema import Criterion
from annotate.transcripts.conversation import Conversation
from calibration.chat.protocol import Chatbot
from calibration.scorers.cache import Cache

# The severity from which a score counts as a failure, until a threshold has been calibrated.
FAILING = 0.5

OptionsT = TypeVar("OptionsT", bound=Schema)


@dataclass(frozen=True)
class Finding:
    turn: int  # An assistant turn, or 0 for the whole conversation.
    value: float | None  # None: unscored, and the reason says why.
    reason: str = ""


class Unscorable(Exception):
    """This conversation cannot be scored. The message says why."""


@dataclass(frozen=True)
class Resources:
    """All that a scorer may reach outside the conversation. Whoever runs the scorers decides, not the rubric."""

    judge: Chatbot | None = None
    locate_model: Callable[[str], str] = str  # A rubric's name for a model, to a folder or a hub name.
    trusted_rubric: bool = True  # False for a rubric that came through the server.
    cache: Cache = field(default_factory=Cache)
    absent_judge: str = ""  # With no judge to call: the name of the one whose stored scores stand.


class Scorer(ABC, Generic[OptionsT]):
    """One instance serves one criterion, and may be called from several threads."""

    Options: ClassVar[type[Schema]] = Schema
    version: ClassVar[int] = 1  # Raise it when the same input would get another score.
    safe_on_server: ClassVar[bool] = False  # True promises that no option can run code, read a file or call out.
    worth_caching: ClassVar[bool] = True
    reads_metadata: ClassVar[bool] = False  # If so, the cache tells conversations apart by their metadata too.

    def __init__(self, options: OptionsT, criterion: Criterion, resources: Resources) -> None:
        self.options = options
        self.criterion = criterion
        self.resources = resources

    def prepare(self) -> None:
        """Load what `score` and `identity` need. Raise Refusal if that cannot be done."""

    def settings(self) -> dict[str, Any]:
        """The options, for the fingerprint. Defaults are left out, so that a new option strands nothing."""
        return self.options.model_dump(mode="json", exclude_defaults=True)

    def identity(self) -> Any:
        """What decides the scores besides the options, as JSON: it goes into the fingerprint."""
        return None

    def severity(self, value: float) -> float:
        """The value on the scale that all scorers share: 0 is best, 1 is worst, and FAILING is the cut-off."""
        return min(max(value, 0.0), 1.0)

    @property
    def higher_is(self) -> str:
        return "better" if self.severity(1e12) < self.severity(-1e12) else "worse"

    @property
    def calls_a_turn(self) -> int:
        """For one that calls a judge."""
        return 1

    @abstractmethod
    def score(self, conversation: Conversation) -> Iterable[Finding]: ...

    def score_rest(self, conversation: Conversation, done: Collection[int]) -> Iterable[Finding]:
        """For a scorer that pays by the turn: it may leave out those that are `done`."""
        return self.score(conversation)


def severity_between(value: float, best: float, cutoff: float, worst: float) -> float:
    """Two straight lines: from 0 at best to FAILING at the cut-off, and on to 1 at worst. Either end may be higher."""
    if worst < best:
        return severity_between(-value, -best, -cutoff, -worst)
    if value < cutoff:
        return FAILING * (value - best) / (cutoff - best) if value > best else 0.0
    return FAILING + (1 - FAILING) * (value - cutoff) / (worst - cutoff) if value < worst else 1.0


@dataclass(frozen=True)
class Exchange:
    """A reply, with what the user had just said."""

    turn: int
    said: str  # All that the user wrote since the last reply.
    reply: str
    calls: str  # The tools that the reply called, as name(arguments), one to a line.

    @property
    def words_and_calls(self) -> str:
        return f"{self.reply}\n{self.calls}" if self.calls else self.reply


def exchanges(conversation: Conversation) -> Iterator[Exchange]:
    said: list[str] = []
    for turn, message in enumerate(conversation.messages, 1):
        if message["role"] == "user":
            said.append(message["content"])
        elif message["role"] == "assistant":
            calls = "\n".join(f"{call['name']}({call['arguments']})" for call in message.get("tool_calls", []))
            yield Exchange(turn, "\n".join(said), message["content"], calls)
            if message["content"].strip():  # After a bare tool call, the user is still waiting for an answer.
                said = []


def rules_named(metadata: Mapping[str, Any]) -> set[str]:
    """The criteria that a conversation's scenario tests, in lower case."""
    rules = metadata.get("rules")
    return {str(rule).casefold() for rule in rules} if isinstance(rules, list) else set()


def may_never_fail(metadata: Mapping[str, Any], criterion: str) -> bool:
    """A scenario that names no rules means all of them."""
    named = rules_named(metadata)
    return metadata.get("never_fail") is True and (not named or criterion.casefold() in named)


def excerpt(text: str, length: int = 80) -> str:
    words = " ".join(text.split())
    return f"“{words}”" if len(words) <= length else f"“{words[:length]}…”"
