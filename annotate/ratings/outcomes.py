"""What putting work in the queue did, and that in words. Every page with such a button says the same."""

from dataclasses import dataclass
from typing import NamedTuple

from annotate.kit.words import counted, listed
from annotate.ratings.models import ALL_TRANSCRIPTS, Band, Draw
from annotate.ratings.reach import Reach


class Sent(NamedTuple):
    new: int
    waiting: int  # In the queue already.

    def __str__(self) -> str:
        said = f"Queued {counted(self.new, 'conversation')}." if self.new else "Nothing new was queued."
        return said + f" {counted(self.waiting, 'was', 'were')} in the queue already." * bool(self.waiting)


class AskedAgain(NamedTuple):
    new: int
    waiting: int  # A place on them was still free.
    nobody_left: int  # Of either: every rater has had them.

    def __str__(self) -> str:
        said = [f"Asked for one more rating of {counted(self.new, 'conversation')}."] if self.new else []
        if self.waiting:
            waited = counted(self.waiting, "conversation was", "conversations were")
            said.append(f"{waited} waiting for a rating already, and only moved to the front.")
        if self.nobody_left:
            said.append(f"Every rater has had {self.nobody_left:,} of them, so it takes a new rater.")
        return " ".join(said)


@dataclass(frozen=True)
class Queued:
    """What became of a draw at random or by score."""

    draw: Draw
    before: Reach
    after: Reach
    asked: int | None = None  # None: it was set up, and not asked for so many more.
    overtaken: int = 0  # Of those asked for, so many had been queued since the asker last looked.
    resumed: bool = False
    displaced: int = 0  # They waited only because the queue had no draw.

    @property
    def new(self) -> int:
        return max(0, self.after.coming - self.before.coming)

    def __str__(self) -> str:
        said = self._set_up() if self.asked is None else self._added(self.asked)
        if self.resumed:
            said.append("The draw was paused, and runs again.")
        if self.displaced:
            said.append(
                f"Raters no longer get the other {counted(self.displaced, 'unrated transcript')}, unless you set up a "
                "draw from all transcripts."
            )
        return " ".join(said)

    @property
    def _source(self) -> str:
        name = self.draw.population
        return name if name == ALL_TRANSCRIPTS else f"“{name}”"

    def _set_up(self) -> list[str]:
        before, after = self.before, self.after
        if after.waiting:
            said = [f"Raters now have {counted(after.waiting, 'conversation')} to rate, at random from {self._source}."]
        else:
            said = [f"Raters get nothing more from {self._source}."]
        if rated := after.size - after.waiting:
            said.append(f"Its sample also has {rated:,} that {'is' if rated == 1 else 'are'} rated already.")
        if (dropped := before.coming - after.coming) > 0:
            said.append(f"That leaves out {dropped:,} that had been waiting.")
        if after.fixed:
            said.append(f"Its size is fixed at {after.fixed:,}.")
            if after.size + after.spare < after.fixed:
                lacking = after.fixed - after.size - after.spare
                said.append(f"It certifies nothing until you import {lacking:,} more, or fix a smaller size.")
        elif after.planned and after.spare:
            said.append(f"Its fixed size of {after.planned:,} is reached. “Draw more” takes it further.")
        return said

    def _added(self, asked: int) -> list[str]:
        new, after = counted(self.new, "new conversation"), self.after
        how = "by score" if self.draw.bands else "at random"
        said = [f"Queued {new}, drawn {how} from {self._source}." if self.new else "Nothing new was queued."]
        if self.draw.bands:
            said.append(bands_in_words(self.draw))
        if self.overtaken:
            said.append(f"{self.overtaken:,} had been queued since that page was opened.")
        if self.new < asked - self.overtaken:
            said.append(why_no_more(self.draw, after))
        if after.waiting > self.new:
            said.append(f"In all, {counted(after.waiting, 'is', 'are')} waiting for raters.")
        return said


def bands_in_words(draw: Draw) -> str:
    bands = listed([f"{size:,} {band.label.lower()}" for band, size in zip(Band, draw.bands, strict=True) if size])
    rules = dict.fromkeys(
        f"{rule['metric']} at {rule['threshold']:g} or {'more' if rule['flag_when'] == '>=' else 'less'}"
        for rule in draw.details["rules"].values()
    )
    return f"Going by {listed(list(rules), 3)}, there were {bands}."


def why_no_more(draw: Draw, reach: Reach) -> str:
    if reach.fixed and reach.size >= reach.fixed:
        return f"The sample’s size is fixed at {reach.fixed:,}, so it goes no further until those are rated."
    if draw.population == ALL_TRANSCRIPTS:
        return "Every other transcript is rated, waiting or set aside."
    said = f"Every other conversation of “{draw.population}” is rated, waiting or set aside."
    if draw.purpose == Draw.Purpose.STUDY and not draw.details.get("given"):
        return f"{said} To take in later imports, set up that draw again."
    return said
