"""Worked examples from the literature. A rubric has no ratio scale, so the two ratio alphas are not computed.

A table is written as words: a word is a row, a digit is a value, and a dot is a missing one.
"""

import krippendorff
import numpy as np
import pytest

from calibration.analysis.evidence import RatingKind
from calibration.stats.icc import icc_forms, one_way_icc
from calibration.stats.kappa import fleiss_kappa, gwet_terms
from tests.analysis.studies import report_on, row, rows_of

# Krippendorff (2011), Computing Krippendorff's Alpha-Reliability. A row is a rater.
BINARY = "0100000010 1110010000"
FIVE_CATEGORIES = "112243335441 212223335444"
WITH_GAPS = "123321412... 1233224125.3 .3332342251. 12332441251."

# Hayes and Krippendorff (2007), Communication Methods and Measures 1(1), 77-89, Table 1. A row is a rater.
HAYES = (
    "112.001122.01311211000201001111223222221 "
    "1130000.21102311121000302102111122222221 "
    "203000222100221123001.30.1012202.2232.21 "
    ".13....0.10022...31.103021122..122...12. "
    "2..0001.2....3112..0.0..2.0..20.2.2222.1"
)

# Fleiss (1971), Psychological Bulletin 76(5), 378-382, Table 1. A row counts a patient's six diagnoses by kind.
DIAGNOSES = (
    "00060 03003 01401 00006 03030 20400 00402 20310 20040 00006 10050 11040 03300 10050 02031 "
    "00501 30012 51000 02040 10203 00006 01050 02013 20040 10041 05010 40002 02040 10500 00006"
)

# Shrout and Fleiss (1979), Psychological Bulletin 86(2), 420-428, Tables 2 and 4. A row is a target.
JUDGED = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
ICC = {"(1,1)": "0.17", "(2,1)": "0.29", "(3,1)": "0.71", "(1,4)": "0.44", "(2,4)": "0.62", "(3,4)": "0.91"}

# Gwet (2014), Handbook of Inter-Rater Reliability, 4th edition; cac.raw4raters in irrCAC. A row is a unit.
GWET = "11.1 2232 3333 3333 2222 1234 4444 1121 2222 .555 ..11 ..3."

# Dawid and Skene (1979), Applied Statistics 28(1), 20-28, Table 1. A row is a patient, whom observer 1 saw three times.
OBSERVERS = [1, 1, 1, 2, 3, 4, 5]
PATIENTS = (
    "1111111 3334334 1122122 2223121 2223222 2223322 1222111 3333433 2222223 2322223 4444444 2223343 "
    "1111111 2223212 1211111 1112111 1111111 1111111 2222221 2221322 2222222 2222221 2223222 2212222 "
    "1111111 1111111 2322222 1111111 1111111 1121121 1111111 3333233 1111111 2222222 2223232 4334343 "
    "2212232 2323233 3333432 1111111 1111111 1212111 2322222 1211111 2222222"
)


def table_of(words):
    return [[None if digit == "." else int(digit) for digit in word] for word in words.split()]


def printed(figure):
    """Equal to whatever rounds to it."""
    return pytest.approx(float(figure), abs=0.5 * 10 ** -len(figure.partition(".")[2]))


def criterion(scale, low, high):
    if scale == "interval":
        return {"scale": scale, "min": low, "max": high, "violation": {"at_or_above": high}}
    return {"scale": scale, "levels": list(range(low, high + 1)), "violation": {"any_of": [high]}}


@pytest.mark.parametrize(
    ("words", "scale", "alpha"),
    [
        (BINARY, "nominal", "0.095"),
        (FIVE_CATEGORIES, "nominal", "0.692"),
        (WITH_GAPS, "nominal", "0.743"),
        (WITH_GAPS, "ordinal", "0.815"),
        (WITH_GAPS, "interval", "0.849"),
        (HAYES, "nominal", "0.4765"),
        (HAYES, "ordinal", "0.7598"),
        (HAYES, "interval", "0.7574"),
    ],
    ids=lambda value: value[:8],
)
def test_the_report_gives_the_published_alpha(words, scale, alpha):
    report = report_on(rows_of(*table_of(words)), criterion=criterion(scale, 0, 5))
    assert report["agreement"]["alpha"] == printed(alpha)


def test_fleiss_kappa_on_his_diagnoses():
    counts = table_of(DIAGNOSES)
    assert fleiss_kappa(np.array(counts, float)) == printed("0.430")
    by_rater = np.array([np.repeat(np.arange(5), patient) for patient in counts]).T
    agreement = report_on(rows_of(*by_rater), criterion=criterion("nominal", 0, 4))["agreement"]
    assert agreement["fleiss"]["value"] == printed("0.430")


def test_all_six_intraclass_correlations():
    table, expected = JUDGED, {f"ICC{form}": printed(figure) for form, figure in ICC.items()}
    assert icc_forms(np.array(table, float)) == expected
    assert one_way_icc(np.ravel(table).astype(float), np.repeat(np.arange(6), 4)) == expected["ICC(1,1)"]
    agreement = report_on(rows_of(*np.transpose(table))[::-1], criterion=criterion("ordinal", 1, 10))["agreement"]
    assert agreement["icc_forms"] == expected
    assert (agreement["icc_name"], agreement["icc"]["value"]) == ("ICC(2,1)", expected["ICC(2,1)"])


@pytest.mark.parametrize(("ordered", "value", "error"), [(False, "0.77544", "0.14295"), (True, "0.914", "0.104")])
def test_gwets_coefficient_and_its_standard_error(ordered, value, error):
    units = table_of(GWET)
    terms = gwet_terms(np.array([[unit.count(level) for level in range(1, 6)] for unit in units], float), ordered)
    assert terms.mean() == printed(value)
    assert terms.std(ddof=1) / np.sqrt(len(terms)) == printed(error)


def test_dawid_and_skenes_patients_give_agreement_and_consistency():
    """Their model is left out of the product, so its class shares are not checked; one observer's repeats are."""
    records = [
        (patient, *seen)
        for patient, ratings in enumerate(table_of(PATIENTS), 1)
        for seen in zip(OBSERVERS, ratings, strict=True)
    ]
    first, rows = {}, []
    for patient, observer, rating in records:
        rows.append(
            row(
                patient, observer, rating, kind=RatingKind.REPEAT if (patient, observer) in first else RatingKind.RATING
            )
        )
        first.setdefault((patient, observer), rating)
    report = report_on(rows, criterion=criterion("ordinal", 1, 4))
    table = [[first[patient, observer] for patient in range(1, 46)] for observer in range(1, 6)]
    assert report["agreement"]["alpha"] == pytest.approx(
        krippendorff.alpha(table, level_of_measurement="ordinal"), 1e-5
    )
    same = sum(rating == first[patient, 1] for patient, observer, rating in records if observer == 1) - 45
    assert [report["raters"][0]["repeats"][key] for key in ("count", "of")] == [same, 90]
