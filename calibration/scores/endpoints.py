"""What a project's scorers and runs may reach: endpoints, keys and models. A rubric on the server is not trusted."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils.crypto import salted_hmac
from django.utils.module_loading import import_string
from django.views.decorators.debug import sensitive_variables
from nacl.encoding import Base64Encoder
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.files.documents import parse_document
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.versions import require_rubric
from calibration.chat.budget import Budget
from calibration.chat.protocol import Chatbot, ChatError, PassingError
from calibration.learning.hub import DEFAULT_ENCODER, DEFAULT_FILTER
from calibration.scorers.entailment import DEFAULT_MODEL as ENTAILMENT_MODEL
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import Key, RubricScorer, recipes_of
from calibration.scores.judges import follow_move, judge_at, judge_in_use
from calibration.scores.models import Endpoint
from calibration.scores.versions import record_version

if TYPE_CHECKING:
    from calibration.chat.addresses import AddressPolicy
    from calibration.chat.responses import Response

Pin = dict[str, Any]


@sensitive_variables("key")
def save_endpoint(endpoint: Endpoint, by: User | None, key: str | None = None) -> bool:
    """With no `key`, the stored one stays only if the destination does. Returns whether it was cleared for that."""
    check_address(endpoint.address)
    with transaction.atomic():
        stored = Endpoint.objects.select_for_update().filter(pk=endpoint.pk).first()
        had_key = stored.encrypted_key if stored else ""
        kept = had_key if stored and stored.destination == endpoint.destination else ""
        endpoint.encrypted_key = kept if key is None else _encrypt_key(endpoint, key)
        chatbot_at(endpoint)  # Refuses a description or a key that could not be used.
        try:
            endpoint.save()
        except IntegrityError as error:
            raise Conflict(f"Another endpoint is called {endpoint.name}. Choose another name.") from error
        if stored:
            follow_move(stored, endpoint)
        about_key = "" if endpoint.encrypted_key == had_key else ", with a new key" if key else ", clearing its key"
        summary = f"Saved the endpoint {endpoint.name} at {endpoint.shown_address}{about_key}"
        record(endpoint.project, by, "endpoint.save", summary)
    return key is None and kept != had_key


@transaction.atomic
def delete_endpoint(endpoint: Endpoint, by: User | None) -> None:
    if Endpoint.objects.filter(pk=endpoint.pk).delete()[0]:
        record(endpoint.project, by, "endpoint.remove", f"Removed the endpoint {endpoint.name}")


def pinned(endpoint: Endpoint | None) -> Pin | None:
    """What a job keeps of an endpoint, so that every attempt calls the same model. It holds no secret."""
    if endpoint is None:
        return None
    return {"id": endpoint.pk, "name": endpoint.name, "model": endpoint.model, "place": endpoint.place}


def endpoint_of(project: Project, pin: Pin | int | None) -> Endpoint | None:
    """As it was when pinned, and not to be saved. Only a place that an admin still allows is called."""
    if pin is None:
        return None
    endpoints = Endpoint.objects.filter(project=project)
    if isinstance(pin, int):
        if found := endpoints.filter(pk=pin).first():
            return found
        raise Refusal("An endpoint that this job needs has been removed. Start again with another.")
    if (found := endpoints.filter(pk=pin["id"]).first()) is None or found.place != pin["place"]:
        change = "given another address or API" if found else "removed"
        raise Refusal(f"The endpoint {pin['name']} has been {change} since this was started. Start again.")
    found.name, found.model = pin["name"], pin["model"]
    return found


def chatbot_at(
    endpoint: Endpoint, budget: Budget | None = None, on_response: Callable[["Response"], object] | None = None
) -> Chatbot:
    from calibration.chat.client import Client
    from calibration.chat.described import ApiDescription, ApiShape, DescribedChatbot
    from calibration.chat.providers import AnthropicChatbot, OpenAIChatbot

    client, key = Client(address_policy(), budget or Budget(), endpoint.timeout, on_response), decrypt_key(endpoint)
    if endpoint.kind != Endpoint.Kind.DESCRIBED:
        provider = AnthropicChatbot if endpoint.kind == Endpoint.Kind.ANTHROPIC else OpenAIChatbot
        return provider(endpoint.address, endpoint.model, key, client)
    shape = parse_document(endpoint.description, ApiShape, "The description")
    api = ApiDescription(**shape.model_dump(), url=endpoint.address, name=endpoint.name)
    if api.placeholders("secret") - {"KEY"}:
        raise Refusal("On the server a description cannot read the environment. Write ${KEY} for the endpoint's key.")
    return DescribedChatbot(api, endpoint.model, {"KEY": key}, client)


def server_resources(
    project: Project,
    judge: Endpoint | None,
    budget: Budget | None,
    on_training: Callable[[Iterable[int]], None] = lambda transcripts: None,
) -> Resources:
    """`on_training` is told what each of the project's own models was trained on, as it is loaded."""

    def locate_model(name: str) -> str:
        if name in (ENTAILMENT_MODEL, DEFAULT_ENCODER, DEFAULT_FILTER, *settings.ALLOWED_MODELS):
            return name
        if trained := import_string(settings.TRAINED_MODEL_FINDER)(project, name):
            folder, transcripts = trained
            on_training(transcripts)
            return str(folder)
        raise Refusal(
            f"The rubric names the model {name!r}, which this project has not trained. Train one by that name, "
            "or ask the server's operator to add it to CALIBRATER_ALLOWED_MODELS."
        )

    chatbot = None
    if judge:
        chatbot = chatbot_at(judge, budget)
        chatbot.name = str(judge_at(judge))
    return Resources(chatbot, locate_model, trusted_rubric=False)


def project_scorers(
    project: Project,
    judge: Endpoint | None = None,
    budget: Budget | None = None,
    *,
    keep_judged: bool = False,
    criterion: str = "",
) -> RubricScorer:
    """Loads the models, and records each metric's version with its direction and what it was trained on.

    With no judge, `keep_judged` goes on with the versions of the one in use, so that its scores still count.
    With a `criterion`, only its scorers are given.
    """
    trained_on: set[int] = set()  # By the models of the scorer that is being loaded.
    rubric = require_rubric(project).rubric
    absent = judge_in_use(project, rubric) if keep_judged and not judge else ""
    resources = server_resources(project, judge, budget, trained_on.update)
    scorers = RubricScorer(rubric, replace(resources, absent_judge=absent))
    if criterion:
        scorers = scorers.only(lambda metric: metric.criterion.id == criterion)
    recipes, learnt_from = recipes_of(rubric), dict[str, set[int]]()

    def note(key: Key, fingerprint: str, higher_is: str, learnt: set[int]) -> None:
        version = record_version(project, key[0], fingerprint, higher_is, recipes[key])
        if learnt:  # Some may have been deleted since.
            version.trained_on.add(*learnt & set(project.transcripts.values_list("pk", flat=True)))

    for metric in scorers.metrics:
        trained_on.clear()
        fingerprint = metric.fingerprint  # This loads it.
        learnt_from[fingerprint] = set(trained_on)
        note(metric.key, fingerprint, metric.scorer.higher_is, trained_on)
    for composite in scorers.composites:
        by_parts = {pk for part in composite.parts for pk in learnt_from[part.fingerprint]}
        note(composite.key, composite.fingerprint, "worse", by_parts)
    return scorers


def check_address(address: str) -> str:
    """Returns its host. This only tells people early. Every call is checked again as it connects."""
    from calibration.chat.addresses import parse_address, port_of

    url = parse_address(address)
    try:
        with suppress(PassingError):  # A name that does not resolve here may yet resolve for the workers.
            address_policy().checked_addresses(url.raw_host.decode(), port_of(url))
    except ChatError as error:
        raise Refusal(f"{error}.") from error
    return url.raw_host.decode()


def address_policy() -> "AddressPolicy":
    from calibration.chat.addresses import AddressPolicy  # The HTTP libraries are kept out of start-up.

    return AddressPolicy(settings.ALLOWED_PRIVATE_HOSTS)


def _encrypt_key(endpoint: Endpoint, key: str) -> str:
    return _cipher(endpoint).encrypt(key.encode(), encoder=Base64Encoder).decode() if key else ""


def decrypt_key(endpoint: Endpoint) -> str:
    if not endpoint.encrypted_key:
        return ""
    try:
        return _cipher(endpoint).decrypt(endpoint.encrypted_key.encode(), encoder=Base64Encoder).decode()
    except CryptoError as error:
        raise Refusal(
            f"The key of {endpoint.name} cannot be read, perhaps because the server's secret key has changed. "
            "An admin can enter it again."
        ) from error


def _cipher(endpoint: Endpoint) -> SecretBox:
    """Derived from the destination too, so that a key is unreadable at any other, however the row was changed."""
    return cipher("calibrater.endpoint-key/1", json.dumps(endpoint.destination))


def cipher(purpose: str, bound_to: str = "") -> SecretBox:
    """A copy of the database is no use without the server's secret key."""
    return SecretBox(salted_hmac(purpose, bound_to, algorithm="sha256").digest())
