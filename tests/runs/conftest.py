from tests.chat.quick import quick_retries  # noqa: F401
from tests.runs.playing import browser, cancel, judge, play, start  # noqa: F401
from tests.scores.conftest import endpoint, server  # noqa: F401
