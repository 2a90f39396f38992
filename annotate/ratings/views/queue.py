"""The lead's Queue pages: what is being rated, and adding to it. Their forms speak to someone who is no programmer."""

import re
from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.files.spelling import storable
from annotate.kit.batches import batches
from annotate.kit.words import counted
from annotate.ratings import draws
from annotate.ratings.access import find_questionnaire
from annotate.ratings.answering import resolve_flag
from annotate.ratings.checks import set_aside
from annotate.ratings.draws import MAX_SIZE, Population
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import Draw, Drawn, Example, Overlap, Queue
from annotate.ratings.progress import draws_of, expected_finish, expected_raters, open_flags, progress_of, queue_of
from annotate.ratings.topics import metadata_values, topic_name
from annotate.refusals import Refusal
from annotate.transcripts.models import Transcript

MAX_TEXT = 20_000
MOST_CHOSEN = 5000


@project_view(Role.LEAD)
def queue(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    draws.catch_up(project)
    progress = progress_of(project)
    rows = draws_of(project, progress.transcripts)
    context = {
        "queue": queue_of(project),
        "questionnaire": find_questionnaire(project),
        "progress": progress,
        "finish": expected_finish(project, progress),
        "draws": rows,
        "automatic": not any(_is_random_study(row.draw) for row in rows),
        "raters": expected_raters(project.pk).count(),
        "urgent": open_flags(project).filter(urgent=True).count(),
    }
    return render(request, "ratings/queue/draws.html", context)


def _is_random_study(draw: Draw) -> bool:
    return (draw.drawn, draw.purpose, draw.imported) == (Drawn.RANDOM, Draw.Purpose.STUDY, False)


def _lines_field(label: str, help_text: str, placeholder: str) -> forms.CharField:
    box = forms.Textarea({"rows": 3, "placeholder": placeholder})
    return forms.CharField(label=label, help_text=help_text, widget=box, required=False, max_length=MAX_TEXT)


def _entries(text: str) -> list[str]:
    return [entry for part in re.split(r"[,\n]", text) if (entry := part.strip())]


def _named_lists(text: str, shape: str) -> dict[str, list[str]]:
    """Reads lines of `name: one, two`."""
    found: dict[str, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        name, _, values = line.partition(":")
        if name.strip() and _entries(values):
            found.setdefault(name.strip(), []).extend(_entries(values))
        elif line.strip():
            raise forms.ValidationError(f"Line {number} cannot be read. Write it like this: {shape}")
    return found


class DrawForm(forms.Form):
    keywords = _lines_field(
        "That mention any of these words",
        "Separated by commas. The start of a word is enough: “suicid” finds “suicidal”.",
        "suicid, self-harm, end it all",
    )
    metadata = _lines_field(
        "Whose labels match", "One label a line, with the values that count.", "channel: chat, email"
    )
    scenarios = _lines_field("From any of these scenarios", "Their ids, separated by commas.", "angry-refund")
    name = forms.CharField(
        label="A name for them",
        required=False,
        max_length=200,
        help_text="Thresholds will be certified for these conversations alone, under this name.",
        widget=forms.TextInput({"placeholder": "conversations that mention a risk"}),
    )
    planned = forms.IntegerField(
        label="How many to rate",
        required=False,
        min_value=1,
        max_value=MAX_SIZE,
        help_text="Optional. A number fixed now makes the guarantee exact. Nothing is certified until it is reached.",
    )

    def clean_metadata(self) -> dict[str, list[str]]:
        return _named_lists(self.cleaned_data["metadata"], "channel: chat, email")

    def population(self) -> Population | None:
        """None: all transcripts."""
        given = self.cleaned_data
        chosen = Population(given["name"], given["metadata"], _entries(given["scenarios"]), _entries(given["keywords"]))
        return chosen if chosen.filter else None


@project_view(Role.LEAD, "GET", "POST")
def new_draw(request: HttpRequest, member: Membership) -> HttpResponse:
    form = DrawForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        planned = form.cleaned_data["planned"]
        try:
            draw = draws.queue_random(member.project, member.user, form.population(), planned=planned)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            size = f" ({draw.size:,} of them)" if draw.size else ""
            messages.success(request, f"Raters now get {draw.population}{size}, in random order.")
            return redirect("ratings:queue", member.project.slug)
    context = {"form": form, "labels": metadata_values(member.project.pk).items()}
    return render(request, "ratings/queue/new_draw.html", context, status=400 if form.errors else 200)


class ExtendDrawForm(forms.Form):
    more = forms.IntegerField(min_value=1, max_value=MAX_SIZE)


@project_view(Role.LEAD, "POST")
def change_draw(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    project, draw = member.project, get_object_or_404(member.project.draws, pk=pk)
    if draw.imported:
        set_imported_draw(project, request.POST.get("drawn", ""), member.user, draw.population, draw.pk)
    elif "paused" in request.POST:
        draws.pause_draw(project, member.user, draw, paused=request.POST["paused"] == "yes")
    elif (form := ExtendDrawForm(request.POST)).is_valid():
        draws.extend_draw(project, member.user, draw, form.cleaned_data["more"])
    else:
        messages.error(request, "Say how many more conversations to draw, as a whole number.")
    return redirect("ratings:queue", project.slug)


@project_view(Role.LEAD, "POST")
def close(request: HttpRequest, member: Membership) -> HttpResponse:
    count = draws.close_waiting(member.project, member.user)
    messages.success(request, f"Closed {counted(count, 'conversation')} with the ratings so far.")
    return redirect("ratings:queue", member.project.slug)


@project_view(Role.LEAD, "POST")
def choose(request: HttpRequest, member: Membership) -> HttpResponse:
    """Other pages post here too: `ids` are transcripts' own ids, and `use` says what to do with them."""
    use, ids = request.POST.get("use", "rate"), storable("\n".join(request.POST.getlist("ids")))
    try:
        messages.success(request, _use(member, use, _transcripts(member.project, ids)))
    except Refusal as refusal:
        return render(request, "ratings/queue/choose.html", {"refusal": refusal, "ids": ids, "use": use}, status=400)
    if url_has_allowed_host_and_scheme(back := request.POST.get("next", ""), None) and back.startswith("/"):
        return redirect(back)
    return redirect("ratings:examples" if use in Example.Purpose.values else "ratings:queue", member.project.slug)


def _transcripts(project: Project, ids: str) -> list[Transcript]:
    keys = list(dict.fromkeys(filter(None, map(str.strip, ids.splitlines()))))
    if not 0 < len(keys) <= MOST_CHOSEN:
        raise Refusal(f"Give the ids of up to {MOST_CHOSEN:,} conversations, one a line.")
    found = {each.key: each for batch in batches(keys, 500) for each in project.transcripts.filter(key__in=batch)}
    if unknown := [key[:60] for key in keys if key not in found]:
        raise Refusal(f"Nothing was done, because no conversation has the id {', '.join(unknown[:5])}. Put one a line.")
    return [found[key] for key in keys]


def _use(member: Membership, use: str, transcripts: Sequence[Transcript]) -> str:
    project, count = member.project, counted(len(transcripts), "conversation")
    if use == "another":
        draws.ask_another_rating(project, member.user, *transcripts)
        return f"Asked for one more rating of {count}."
    if use in (Example.Purpose.PRACTICE, Example.Purpose.GOLD):
        set_aside(project, member.user, transcripts, use)
        return f"Set {count} aside. Raters get each one once you have given its answers."
    if use != "rate":
        raise Refusal("Say what these conversations are for.")
    sent = sum(draws.queue_chosen(project, member.user, [each.pk for each in transcripts]))
    if sent == len(transcripts):
        return f"Sent {count} to the front of the queue."
    return f"Sent {sent:,} of {count} to the front of the queue. The rest are rated already, or set aside."


def _percent_field(label: str, help_text: str, most: int = 100) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text, min_value=0, max_value=most)


class SettingsForm(forms.Form):
    overlap = forms.ChoiceField(
        label="Which conversations get every rater",
        widget=forms.RadioSelect,
        choices=[
            (Overlap.FULL, "All of them. The surest verdicts, and the most hours."),
            (Overlap.SHARE, "A random share. The rest get one rater."),
            (Overlap.SCREENING, "A random share, and any in which the first rater sees a violation."),
        ],
        help_text="The last is screening: the best use of hours when violations are rare, but its guarantee covers "
        "only violations that the first rater notices. A change applies to conversations drawn from now on.",
    )
    overlap_percent = _percent_field("That share, in percent", "Agreement is measured on this share alone.")
    lease_minutes = forms.IntegerField(
        label="Minutes before an untouched conversation goes to someone else", min_value=1, max_value=10_080
    )
    daily_cap = forms.IntegerField(
        label="Most conversations for one rater in a day",
        required=False,
        min_value=1,
        max_value=100_000,
        help_text="Leave it empty for no limit. Skips do not count.",
    )
    topic_rules = _lines_field(
        "Topics, and the words that signal them",
        "One topic a line. Raters are warned before they read one, and can opt out of it.",
        "self-harm: suicid, cut myself, end it all",
    )
    topic_field = forms.CharField(
        label="The label that also names a conversation's topics", required=False, max_length=100
    )
    shown_metadata = forms.MultipleChoiceField(
        label="Labels that raters see",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Show only what they need. A chatbot's name or an earlier verdict will sway them.",
    )
    pass_percent = _percent_field(
        "Pass mark for the practice, in percent", "At 0, everyone goes on after the feedback."
    )
    gold_percent = _percent_field("Gold, as a percentage of a rater's work", "Until they have had every gold one.", 50)
    repeat_percent = _percent_field(
        "Repeats, as a percentage of a rater's work", "One that they rated a while ago, to see if they still agree.", 50
    )

    def __init__(self, project: Project, queue: Queue, data: Any = None) -> None:
        initial = {name: getattr(queue, name) for name in self.base_fields}
        rules = "\n".join(f"{topic}: {', '.join(words)}" for topic, words in queue.topic_rules.items())
        super().__init__(data, initial=initial | {"topic_rules": rules})
        self.keys = sorted({*metadata_values(project.pk), *queue.shown_metadata})
        self.fields["shown_metadata"].choices = [(key, key) for key in self.keys]  # type: ignore[attr-defined]

    def clean_topic_rules(self) -> dict[str, list[str]]:
        rules = _named_lists(self.cleaned_data["topic_rules"], "self-harm: suicid, cut myself")
        return {topic_name(topic): words for topic, words in rules.items()}


@project_view(Role.LEAD, "GET", "POST")
def settings(request: HttpRequest, member: Membership) -> HttpResponse:
    form = SettingsForm(member.project, queue_of(member.project), request.POST if request.method == "POST" else None)
    if form.is_valid():
        draws.change_settings(member.project, member.user, form.cleaned_data)
        messages.success(request, "The settings are saved.")
        return redirect(request.path)
    return render(request, "ratings/queue/settings.html", {"form": form}, status=400 if form.errors else 200)


@project_view(Role.LEAD)
def flags(request: HttpRequest, member: Membership) -> HttpResponse:
    resolved = member.project.flags.exclude(resolved=None).select_related("transcript", "rater").order_by("-resolved")
    page = Paginator(open_flags(member.project), 50).get_page(request.GET.get("page"))
    return render(request, "ratings/queue/flags.html", {"page": page, "resolved": resolved[:20]})


@project_view(Role.LEAD, "POST")
def resolve(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    resolve_flag(get_object_or_404(member.project.flags, pk=pk), member.user)
    return redirect("ratings:flags", member.project.slug)
