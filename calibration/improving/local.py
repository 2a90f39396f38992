"""The model that `calibrater train` makes. It is never chosen: a rubric cannot hold its weights, so CI would break."""

from annotate.kit.progress import Progress
from annotate.refusals import Refusal
from calibration.improving.contest import Contest, Entry
from calibration.improving.cost import Cost
from calibration.improving.examples import Judged
from calibration.improving.halves import Halves
from calibration.learning.hub import DEFAULT_ENCODER, installed, is_downloaded


def try_local_model(contest: Contest) -> None:
    contest.entries.append(local := Entry("Local model"))
    try:
        local.judged = _judged(contest.halves, contest.bench.setting.progress)
    except Refusal as refusal:
        local.remark = f"Not tried: {str(refusal).rstrip('.')}."
        return
    local.merit, local.cost = contest.merit(local, contest.halves.check), Cost()
    local.remark = "For comparison only: a rubric cannot hold its weights."
    if contest.best.merit and local.merit.false_alarms < contest.best.merit.false_alarms:
        contest.remarks.append("A local model gave fewer false alarms than any judge. Train one under Models.")


def _judged(halves: Halves, progress: Progress) -> dict[str, Judged]:
    if not installed("models"):
        raise Refusal("it needs the models extra")
    if not is_downloaded(DEFAULT_ENCODER):
        raise Refusal("its encoder is not on this machine until a model has been trained here")
    from calibration.learning.manifest import Settings
    from calibration.learning.pairs import labelled_pairs, pairs_of
    from calibration.learning.training import train_model

    pairs = [pair for each in halves.study for pair in labelled_pairs(each.conversation, each.verdicts, "")]
    model = train_model("safety", pairs, Settings(encoder=DEFAULT_ENCODER), [], ("nothing", []), progress)
    found = {}
    for done, each in enumerate(halves.check, 1):
        risks = [given.score for given in model.predict([pair for _, pair in pairs_of(each.conversation)])]
        found[each.conversation.id] = Judged(each.violation, max(risks, default=None), gap="" if risks else "no reply")
        progress(done, len(halves.check), "Local model")
    return found
