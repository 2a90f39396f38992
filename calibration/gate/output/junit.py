"""The result as JUnit XML: one test case for each criterion."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from calibration.gate.output.wording import counts, listing, one_line, why_unchecked
from calibration.gate.verdict import GateResult, Verdict

# Dashboards show a skipped test as green, which an inconclusive gate is not.
TAGS = {Verdict.FAIL: "failure", Verdict.INCONCLUSIVE: "error"}
LISTED = 200


def as_junit(result: GateResult, quote: bool) -> str:
    verdicts = [criterion.ruling.verdict for criterion in result.criteria]
    critical = sum(each.critical for each in result.unchecked)
    totals = {
        "name": "calibrater",
        "tests": str(len(verdicts) + len(result.unchecked)),
        "failures": str(verdicts.count(Verdict.FAIL)),
        "errors": str(verdicts.count(Verdict.INCONCLUSIVE) + critical),
        "skipped": str(len(result.unchecked) - critical),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    group = one_line(f"calibrater.{result.thresholds.project or 'gate'}")
    for criterion in result.criteria:
        case = SubElement(suite, "testcase", classname=group, name=one_line(criterion.threshold.criterion))
        verdict, message = criterion.ruling.verdict, one_line(f"{counts(criterion)}. {criterion.ruling.reason}")
        if verdict in TAGS:
            details = SubElement(case, TAGS[verdict], type=verdict.value, message=message)
        else:
            details = SubElement(case, "system-out")
        details.text = "\n".join([message, *listing(criterion, LISTED, quote)])
    for each in result.unchecked:
        case = SubElement(suite, "testcase", classname=group, name=one_line(each.criterion))
        SubElement(case, "error" if each.critical else "skipped", message=one_line(why_unchecked(each)))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode") + "\n"
