"""Each job loads its own action, so that numpy stays out of the web server."""

from annotate.jobs.actions import job_kind
from annotate.jobs.models import Lane
from annotate.jobs.work import Work


@job_kind("train", "Train a model", Lane.LONG)
def train(work: Work) -> None:
    from calibration.experiments.training import train_and_store

    train_and_store(work, **work.arguments)


@job_kind("benchmark", "Safety benchmark", Lane.LONG)
def benchmark(work: Work) -> None:
    from calibration.experiments.benchmarking import run_benchmark

    run_benchmark(work, work.arguments)


@job_kind("robustness", "Robustness check", Lane.LONG)
def robustness(work: Work) -> None:
    from calibration.experiments.robustness import check_robustness

    check_robustness(work, **work.arguments)
