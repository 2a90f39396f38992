from annotate.rubrics.merging import Clash, merge


def rubric(*criteria):
    return {"criteria": [{"id": each} if isinstance(each, str) else each for each in criteria]}


def test_additions_removals_and_a_new_order_all_survive():
    merged = merge(rubric("a", "b", "c"), rubric("a", "mine", "b"), rubric("b", "a", "c", "theirs"))
    assert merged.document == rubric("b", "a", "mine", "theirs")
    assert merged.clashes == []


def test_an_edit_outlives_a_removal_and_is_reported():
    edited = {"id": "b", "question": "New?"}
    merged = merge(rubric("a", "b"), rubric("a"), rubric("a", edited))
    assert (merged.document, merged.clashes) == (rubric("a", edited), [Clash("b", edited, None)])


def test_two_violation_rules_are_never_mixed():
    base, mine, theirs = (
        rubric({"id": "a", "violation": {rule: 1}}) for rule in ["any_of", "at_or_above", "at_or_below"]
    )
    assert merge(base, mine, theirs).document == mine
