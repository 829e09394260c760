"""Reads a test runner's output for what its exit code leaves out."""

import re

from vivace.core.text import without_decoration

NOTHING_RAN = (
    r"(?im)\bno tests? (?:ran|found|to run|were|files|executed|collected|specified)"
    r"|\b(?:ran|running|collected|executed|tests run:|total tests:) 0\b"
    r"|^[#ℹ] (?:tests|pass) +0$|^1\.\.0\b|\b0 (?:tests|passing|passed|specs|examples|runs)\b"
    r"(?! failed)"
    r"|\b[1-9]\d* (?:skipped|deselected|pending|ignored|todo)\b"
    r"|^make\S*: (?:Nothing to be done for .(?:tests?|check)'|.(?:tests?|check)' is up to date)"
)
# Go and Cargo report on each package, and some packages have no tests.
SOMETHING_PASSED = (
    r"(?m)\b[1-9]\d* (?:passed|passing)\b|^[#ℹ] pass +[1-9]|^ok\s+\S+\s+(?:[\d.]+s|\(cached\))"
    r"(?!.*no tests)|Passed:\s+[1-9]"
)
# unittest, Maven and RSpec give only the total and the number skipped.
TOTAL_AND_SKIPPED = (
    r"(?:Ran (\d+) tests? in .*\s+OK \(skipped=|Tests run: (\d+),.*Skipped: "
    r"|(?<!\d)(\d+) examples?, 0 failures, )(\d+)"
)
# A commit's subject and a passed test's name may say anything, such as "Fix 2 failing tests".
QUOTING_LINE = r"(?m)^(?:\[.{1,200} [0-9a-f]{7,40}\] |[ \t]*(?:[✓✔] |ok \d+ |# Subtest: )).*"
FAILED = (
    r"(?m)^(?:FAIL|FAILED|--- FAIL|not ok(?!.*# TODO))\b|\b[1-9]\d* (?:failed|failing)\b"
    r"|^[#ℹ] fail +[1-9]"
    r"|^(?:grep|rg|fatal): "  # `! grep` takes an error for "no match"
)


def ran_nothing(output: str) -> bool:
    """Whether no test was found, or all were skipped."""
    text = _verdicts(output)
    if "--- SKIP" in text:  # Go calls a package "ok" even if all its tests were skipped
        return "--- PASS" not in text
    if counts := re.findall(TOTAL_AND_SKIPPED, text):
        return all("".join(total) == skipped for *total, skipped in counts)
    return bool(re.search(NOTHING_RAN, text)) and not re.search(SOMETHING_PASSED, text)


def reports_failure(output: str) -> bool:
    """Whether it names a failed test, as a script may do and still exit with 0."""
    return bool(re.search(FAILED, _verdicts(output)))


def _verdicts(output: str) -> str:
    return re.sub(QUOTING_LINE, "", without_decoration(output))
