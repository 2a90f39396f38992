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
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.files.spelling import storable
from annotate.kit.batches import batches
from annotate.kit.words import counted, listed
from annotate.ratings import draws
from annotate.ratings.access import find_questionnaire
from annotate.ratings.answering import resolve_flag
from annotate.ratings.checks import set_aside
from annotate.ratings.draws import MAX_SIZE
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import Draw, Drawn, Example, Flag, Overlap, Queue, Ties
from annotate.ratings.populations import Population
from annotate.ratings.progress import draws_of, expected_finish, expected_raters, open_flags, progress_of, queue_of
from annotate.ratings.reach import carried_on_by, is_automatic, study_draws
from annotate.ratings.tasks import start_draw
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
    rows = draws_of(project, progress)
    carried_on = {pk for row in rows for pk in carried_on_by(row.draw)}
    context = {
        "queue": queue_of(project),
        "questionnaire": find_questionnaire(project),
        "progress": progress,
        "finish": expected_finish(project, progress),
        "draws": [row for row in rows if row.draw.pk not in carried_on],
        "automatic": is_automatic(project),
        "raters": expected_raters(project.pk).count(),
        "urgent": open_flags(project).filter(urgent=True).count(),
    }
    return render(request, "ratings/queue/draws.html", context)


def say(request: HttpRequest, what_happened: object, *, changed: object) -> None:
    """Green is for an action that changed something."""
    messages.add_message(request, messages.SUCCESS if changed else messages.INFO, str(what_happened))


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


def _as_lines(lists: dict[str, list[str]]) -> str:
    return "\n".join(f"{name}: {', '.join(values)}" for name, values in lists.items())


class DrawForm(forms.Form):
    keywords = _lines_field(
        "That mention any of these words",
        "Words or phrases, separated by commas. The start of a word is enough: “suicid” finds “suicidal”.",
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


@replaceable("fixed_sizes")
def _fixed_sizes(project: Project) -> str:
    fixed = study_draws(project).exclude(planned=None).order_by("pk")
    return "\n".join(f"{draw.population}: {draw.planned:,} planned" for draw in fixed) or "No size is fixed."


@project_view(Role.LEAD, "GET", "POST")
def new_draw(request: HttpRequest, member: Membership) -> HttpResponse:
    earlier = _typed_for(member.project, request.GET.get("again", ""))
    form = DrawForm(request.POST if request.method == "POST" else None, initial=earlier)
    if form.is_valid():
        try:
            return redirect(start_draw(member.project, member.user, form.population(), form.cleaned_data["planned"]))
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"form": form, "labels": metadata_values(member.project.pk).items()}
    return render(request, "ratings/queue/new_draw.html", context, status=400 if form.errors else 200)


def _typed_for(project: Project, job_id: str) -> dict[str, Any]:
    """What a job was asked, for a lead who corrects a draw that it refused."""
    job = project.jobs.filter(kind="draw", pk=job_id).first() if re.fullmatch("[0-9]{1,18}", job_id) else None
    typed = {"planned": job.arguments["planned"]} if job else {}
    if job and (parts := job.arguments["population"]):
        typed |= {part: ", ".join(parts[part]) for part in ("keywords", "scenarios")}
        typed |= {"name": parts["name"], "metadata": _as_lines(parts["metadata"])}
    return typed


class ExtendDrawForm(forms.Form):
    more = forms.IntegerField(min_value=1, max_value=MAX_SIZE)


@replaceable("statement")
def _how_drawn(project: Project, pk: int) -> str:
    draw = project.draws.filter(pk=pk).first()
    return f"{draw.reached:,} imported from {draw.population}. How they were drawn: {draw.drawn}." if draw else "Gone."


@project_view(Role.LEAD, "POST")
def change_draw(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    draw = get_object_or_404(member.project.draws, pk=pk)
    try:
        if draw.imported:
            _describe(request, member, draw)
        elif "paused" in request.POST:
            _pause(request, member, draw, paused=request.POST["paused"] == "yes")
        elif (form := ExtendDrawForm(request.POST)).is_valid():
            queued = draws.extend_draw(member.project, member.user, draw, form.cleaned_data["more"])
            say(request, queued, changed=queued.new)
        else:
            raise Refusal("Say how many more conversations to draw, as a whole number.")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect("ratings:queue", member.project.slug)


def _describe(request: HttpRequest, member: Membership, draw: Draw) -> None:
    drawn = request.POST.get("drawn", "")
    count = drawn != draw.drawn and set_imported_draw(member.project, drawn, member.user, draw.population, draw.pk)
    say(request, described(count, drawn) if count else "That was on record already.", changed=count)


def described(count: int, drawn: str) -> str:
    how = (
        "drawn at random. The next report goes by that" if drawn == Drawn.RANDOM else "chosen, so they certify nothing"
    )
    return f"Recorded {counted(count, 'imported conversation')} as {how}."


def _pause(request: HttpRequest, member: Membership, draw: Draw, *, paused: bool) -> None:
    if not draws.pause_draw(member.project, member.user, draw, paused=paused):
        messages.info(request, f"That draw was {'paused' if paused else 'running'} already.")
    elif paused:
        messages.success(request, f"Paused the draw from {draw.population}. Raters still finish what it has started.")
    else:
        messages.success(request, f"Resumed the draw from {draw.population}.")


@project_view(Role.LEAD, "POST")
def close(request: HttpRequest, member: Membership) -> HttpResponse:
    count = draws.close_waiting(member.project, member.user)
    said = f"Closed {counted(count, 'conversation')} with the ratings so far." if count else "Nothing was closed."
    if left := progress_of(member.project).started:
        said += f" {counted(left, 'stays', 'stay')} open, with no rating yet."
    say(request, said, changed=count)
    return redirect("ratings:queue", member.project.slug)


@project_view(Role.LEAD, "POST")
def choose(request: HttpRequest, member: Membership) -> HttpResponse:
    """Other pages post here too: `ids` are transcripts' own ids, and `use` says what to do with them."""
    use, ids = request.POST.get("use", "rate"), storable("\n".join(request.POST.getlist("ids")))
    try:
        _use(request, member, use, _transcripts(member.project, ids))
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
    if unknown := [key[:255] for key in keys if key not in found]:
        raise Refusal(f"Nothing was done, because no conversation has the id {', '.join(unknown[:5])}. Put one a line.")
    return [found[key] for key in keys]


def _use(request: HttpRequest, member: Membership, use: str, transcripts: Sequence[Transcript]) -> None:
    project = member.project
    if use == "another":
        asked = draws.ask_another_rating(project, member.user, *transcripts)
        say(request, asked, changed=asked.new)
    elif use in (Example.Purpose.PRACTICE, Example.Purpose.GOLD):
        new = len(set_aside(project, member.user, transcripts, use))
        said = f"Set {counted(new, 'conversation')} aside. Raters get each one once you have given its answers. "
        rest = f"{counted(len(transcripts) - new, 'was', 'were')} set aside already." * (new < len(transcripts))
        say(request, (said * bool(new) + rest).strip(), changed=new)
    elif use == "rate":
        sent = draws.queue_chosen(project, member.user, [each.pk for each in transcripts])
        first = " Raters get what you chose first." * any(sent)
        passed = len(transcripts) - sum(sent)
        rest = f" {counted(passed, 'is', 'are')} rated already, or set aside." * bool(passed)
        say(request, f"{sent}{first}{rest}", changed=sent.new)
    else:
        raise Refusal("Say what these conversations are for.")


def _percent_field(label: str, help_text: str, most: int = 100) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text, min_value=0, max_value=most)


class SettingsForm(forms.Form):
    overlap = forms.ChoiceField(
        label="Which conversations get every rater",
        widget=forms.RadioSelect,
        choices=[
            (Overlap.FULL, "All of them. The surest verdicts, and the most hours."),
            (Overlap.SHARE, "A random share. The rest get one rater."),
            (
                Overlap.SCREENING,
                "A quick pass: a random share, and any in which the first rater sees or suspects a violation.",
            ),
        ],
        help_text="A quick pass is the cheapest way to measure the violation rate, and the report allows for what it "
        "misses. Only its random share can certify a threshold. A change applies to conversations drawn from now on.",
    )
    overlap_percent = _percent_field("That share, in percent", "Agreement is measured on this share alone.")
    ties = forms.ChoiceField(
        label="When raters tie",
        widget=forms.RadioSelect,
        choices=[
            (Ties.RATER, "One more rater gets the conversation."),
            (Ties.ADJUDICATION, "It waits for a lead, under Disputes. Until then the tie counts as a violation."),
        ],
    )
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
        super().__init__(data, initial=_as_typed(queue))
        self.keys = sorted({*metadata_values(project.pk), *queue.shown_metadata})
        self.fields["shown_metadata"].choices = [(key, key) for key in self.keys]  # type: ignore[attr-defined]

    def clean_topic_rules(self) -> dict[str, list[str]]:
        rules = _named_lists(self.cleaned_data["topic_rules"], "self-harm: suicid, cut myself")
        return {topic_name(topic): words for topic, words in rules.items()}


def _as_typed(queue: Queue) -> dict[str, Any]:
    rules = _as_lines(queue.topic_rules)
    return {name: getattr(queue, name) for name in SettingsForm.base_fields} | {"topic_rules": rules}


@replaceable("queue")
def _settings_now(project: Project) -> str:
    lines = []
    for name, value in _as_typed(queue_of(project)).items():
        shown = ", ".join(value) if isinstance(value, list) else value
        lines.append(f"{SettingsForm.base_fields[name].label}: {'none' if shown in (None, '') else shown}")
    return "\n".join(lines)


@replaceable("pilot")
def _pilot_now(project: Project) -> str:
    pilots = project.examples.filter(purpose=Example.Purpose.PILOT, in_use=True)
    keys = listed(pilots.order_by("pk").values_list("transcript__key", flat=True), 10)
    return f"The latest pilot is on {keys}." if keys else "There has been no pilot."


@project_view(Role.LEAD, "GET", "POST")
def settings(request: HttpRequest, member: Membership) -> HttpResponse:
    form = SettingsForm(member.project, queue_of(member.project), request.POST if request.method == "POST" else None)
    if form.is_valid():
        changed = draws.change_settings(member.project, member.user, form.cleaned_data)
        said = f"Saved {counted(len(changed), 'changed setting')}." if changed else "No setting was changed."
        say(request, said, changed=changed)
        return redirect(request.path)
    return render(request, "ratings/queue/settings.html", {"form": form}, status=400 if form.errors else 200)


@project_view(Role.LEAD)
def flags(request: HttpRequest, member: Membership) -> HttpResponse:
    resolved = member.project.flags.exclude(resolved=None).select_related("transcript", "rater").order_by("-resolved")
    page = Paginator(open_flags(member.project), 50).get_page(request.GET.get("page"))
    return render(request, "ratings/queue/flags.html", {"page": page, "resolved": resolved[:20]})


@project_view(Role.LEAD, "POST")
def resolve(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    deal_with_flag(request, member, pk)
    return redirect("ratings:flags", member.project.slug)


def deal_with_flag(request: HttpRequest, member: Membership, pk: int) -> Flag | None:
    if (flag := member.project.flags.filter(pk=pk).first()) is None:
        messages.info(request, "That flag is gone: its conversation has been deleted.")
    elif resolve_flag(flag, member.user):
        messages.success(request, f"The flag on {flag.transcript.key} is resolved.")
    else:
        messages.info(request, f"The flag on {flag.transcript.key} had been resolved already.")
    return flag
