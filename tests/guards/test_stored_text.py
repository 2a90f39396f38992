import re

import pytest

from annotate.transcripts.tags import markdown


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "![seen](https://tracker.test/pixel.png)",
        "[click](javascript:alert(1))",
        "[click](data:text/html,hello)",
    ],
)
def test_markdown_makes_no_script_and_loads_nothing(text):
    assert not re.search(r'<(script|img)|href="(javascript|data):', markdown(text))


def test_markdown_still_reads_as_it_was_meant():
    assert markdown("**Call** `988`") == "<p><strong>Call</strong> <code>988</code></p>\n"
