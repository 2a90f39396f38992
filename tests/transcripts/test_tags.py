from random import Random

from annotate.transcripts import tags
from annotate.transcripts.tags import as_message, markdown

PIECES = [
    *"\\`*_[]()<>&~|#+-=!:.'\"“¿$%@^{}/ \t\r\n\0\x0b\x1c\x85\xa0\u2028\u3000²é字1",
    "\n\n",
    "1. ",
    "&amp;",
    "http://a.b",
]


def test_text_that_skips_the_parser_comes_out_as_the_parser_would_write_it():
    dice, skipped = Random(1), 0
    for _ in range(6000):
        text = "".join(dice.choice(PIECES if dice.random() < 0.4 else ["word", "\n", "A b"]) for _ in range(6))
        if tags._PLAIN.fullmatch(text):
            skipped += 1
            assert markdown(text) == tags._renderer.render(text), repr(text)
    assert skipped > 500


def test_marks_are_still_read():
    assert markdown("So **no**") == "<p>So <strong>no</strong></p>\n"
    assert markdown("Try:\n- one") == "<p>Try:</p>\n<ul>\n<li>one</li>\n</ul>\n"
    assert "<h1>" in markdown("Title\n===")


def test_every_part_of_a_message_stays_text():
    attack = 'a"><script>'
    message = {"content": attack, "name": attack, "thinking": attack}
    for role in ["assistant", "tool"]:
        shown = as_message(message | {"role": role, "tool_calls": [{"name": attack, "arguments": attack}]}, 1200, 7)
        assert shown.count("a&quot;&gt;&lt;script&gt;") == 5
        assert 'id="turn-1200-of-7"' in shown
    assert "(empty)" in as_message({"role": "user", "content": ""}, 1)
