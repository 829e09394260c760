"""Reads a test runner's output for what its exit code leaves out."""

import re

from vivace.core.text import without_decoration

NOTHING_RAN = (
    r"(?im)\bno tests? (?:ran|found|to run|were|files|executed|collected|specified)"
    r"|\b(?:ran|running|collected|executed|tests run:|total tests:) 0\b"
    r"|^[#ℹ] (?:tests|pass) +0$|^1\.\.0\b|\b0 (?:tests|passing|passed|specs|examples|runs)\b"
    r"(?! failed)"
    r"|\b[1-9]\d* (?:skipped|deselected|pending|ignored|todo)\b"
)
# Go and Cargo report on each package, and some packages have no tests.
SOMETHING_PASSED = (
    r"(?m)\b[1-9]\d* (?:passed|passing)\b|^[#ℹ] pass +[1-9]|^ok\s+\S+\s+(?:[\d.]+s|\(cached\))"
    r"(?!.*no tests)|Passed:\s+[1-9]"
)
# unittest and Maven give only the total and the number skipped.
TOTAL_AND_SKIPPED = r"(?:Ran (\d+) tests? in .*\s+OK \(skipped=|Tests run: (\d+),.*Skipped: )(\d+)"
FAILED = (
    r"(?m)^(?:FAIL|FAILED|--- FAIL|not ok(?!.*# TODO))\b|\b[1-9]\d* (?:failed|failing)\b"
    r"|^(?:grep|rg|fatal): "  # `! grep` takes an error for "no match"
)


def ran_nothing(output: str) -> bool:
    """Whether no test was found, or all were skipped."""
    text = without_decoration(output)
    if counts := re.findall(TOTAL_AND_SKIPPED, text):
        return all((ran or run) == skipped for ran, run, skipped in counts)
    return bool(re.search(NOTHING_RAN, text)) and not re.search(SOMETHING_PASSED, text)


def reports_failure(output: str) -> bool:
    """Whether it names a failed test, as a script may do and still exit with 0."""
    return bool(re.search(FAILED, without_decoration(output)))
