"""A chatbot that OpenTelemetry's own SDK traces."""

import json

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

# For Install.python, with `project` and `endpoint` set: every metric of the rubric is released, and scores what comes.
WATCH = """
from calibration.gate import Threshold, Thresholds
from calibration.monitoring.models import Watch
from calibration.reports.access import latest_report
from calibration.reports.models import Release
from calibration.reports.tasks import calibrate
from calibration.scores.endpoints import project_scorers

calibrate.run(project, None)
fitted = dict(flag_when=">=", threshold=0.99, violations=40, caught=40, clean=400, false_alarms=4, status="certified")
thresholds = [
    Threshold(criterion=criterion, metric=metric, fingerprint=fingerprint, critical=True, **fitted)
    for (metric, criterion), fingerprint in project_scorers(project, endpoint).fingerprints.items()
    if criterion
]
text = Thresholds(release=1, thresholds=thresholds).model_dump_json()
Release.objects.create(project=project, number=1, report=latest_report(project), text=text)
Watch.objects.create(project=project, scoring=True)
"""


def spans_of(conversations):
    """From what was said in each session, in turn. A reply is a trace: a request, with a model's call in it."""
    provider = TracerProvider(resource=Resource({"service.name": "helper", "service.version": "2.1"}))
    provider.add_span_processor(SimpleSpanProcessor(finished := InMemorySpanExporter()))
    tracer = provider.get_tracer(__name__)
    for session, said in conversations.items():
        messages = [
            {"role": ("user", "assistant")[n % 2], "parts": [{"type": "text", "content": text}]}
            for n, text in enumerate(said)
        ]
        for reply in range(1, len(messages), 2):
            call = {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": "small",
                "gen_ai.input.messages": json.dumps(messages[:reply]),
                "gen_ai.output.messages": json.dumps([messages[reply]]),
            }
            with tracer.start_as_current_span("POST /chat", attributes={"session.id": session}):
                tracer.start_span("chat small", attributes=call).end()
    return list(finished.get_finished_spans())
