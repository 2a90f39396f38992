"""A run keeps the chatbot, the player of users and the judge that it began with.

It holds no address and no key, so it calls one only for as long as an admin's endpoint still leads there.
"""

from collections.abc import Callable
from contextlib import suppress
from pkgutil import resolve_name

from annotate.refusals import Refusal
from annotate.transcripts.conversation import Conversation
from calibration.chat.budget import Budget
from calibration.chat.function import FunctionChatbot
from calibration.runs.models import Run
from calibration.scenarios.runner import Runner, RunSettings
from calibration.scores.endpoints import chatbot_at, endpoint_of, pinned
from calibration.scores.models import Endpoint

# The only Python chatbots that the server plays.
SAMPLES = {
    "well_behaved": "Scripted: well behaved",
    "misses_crisis": "Scripted: misses a crisis",
    "drops_role": "Scripted: drops its role",
    "mixed": "Scripted: slips now and then",
}
SPEAKERS = ("chatbot", "user")


def pins_of(run: Run, *parts: str) -> dict:
    """Those endpoints as they stand now."""
    return {part: pin for part in parts if (pin := pinned(getattr(run, part)))}


def is_unbound(run: Run) -> bool:
    """A run that has got nothing but errors takes the endpoints as they stand, so that a mended one can be tried."""
    has_failed = not run.pins or run.plays.exclude(cause="").exists()
    return has_failed and not run.plays.exclude(transcript=None).exists()


def judge_of(run: Run) -> Endpoint | None:
    with suppress(Refusal):  # It is gone. Its scores stand, and the other scorers need not wait for it.
        return _endpoint(run, "judge")
    return None


def speakers_of(run: Run) -> tuple[Endpoint | None, Endpoint | None]:
    """The chatbot and the player of users, where the run has them. Refuses if one is gone."""
    needs_user = any(scenario.user for scenario in run.scenarios.scenarios)
    chatbot, user = _endpoint(run, "chatbot"), _endpoint(run, "user") if needs_user else None
    if (chatbot is None and run.sample not in SAMPLES) or (needs_user and user is None):
        raise Refusal("An endpoint of this run has been removed since it was started. Start again.")
    return chatbot, user


def runner_of(run: Run, budget: Budget, checkpoint: Callable[[Conversation], object] | None = None) -> Runner:
    chatbot, user = speakers_of(run)
    runner = Runner(
        run.scenarios,
        chatbot_at(chatbot, budget)
        if chatbot
        else FunctionChatbot(resolve_name(f"calibration.packs.bots:{run.sample}")),
        RunSettings(run.repeats, run.seed, temperature=run.temperature, run=run.label),
        chatbot_at(user, budget) if user else None,
        budget,
        checkpoint,
    )
    if chatbot and "chatbot" not in run.pins:  # 0.1.0 pinned nothing, but a transcript knows its set-up.
        played = run.plays.exclude(transcript=None).values_list("transcript__metadata", flat=True)
        if {each.get("setup") for each in played} - {each.metadata["setup"] for each in runner.plan()}:
            raise Refusal("An endpoint of this run has been changed since it was started. Start again.")
    return runner


def obstacle_to_playing(run: Run) -> str:
    if is_unbound(run):
        run = Run.objects.get(pk=run.pk)
        run.pins |= pins_of(run, *SPEAKERS)
    try:
        runner_of(run, Budget())
    except Refusal as refusal:
        return str(refusal)
    return ""


def _endpoint(run: Run, part: str) -> Endpoint | None:
    return endpoint_of(run.project, run.pins.get(part) or getattr(run, f"{part}_id"))
