import random
from pathlib import Path

from vivace.config.front_matter import parse_yaml, plain_fields

KEYS = [
    "name: ",
    "name:  ",
    "name:",
    "description: ",
    "when_to_use: ",
    "argument-hint:\t",
    "  ",
    "",
]
PIECES = [*"ab-_1 :#'\"[{|&*~é\t\x85\x07\xa0", "no", "null", "True", "1e3", "pods", "pods", ": "]


def test_a_plain_header_is_read_as_yaml_reads_it():
    chance, plain = random.Random(0), 0
    for _ in range(20_000):
        lines = (
            chance.choice(KEYS) + "".join(chance.choices(PIECES, k=chance.randint(0, 3)))
            for _ in range(chance.randint(1, 2))
        )
        header = "\n" + "\n".join(lines) + "\n"
        if fields := plain_fields(header):
            plain += 1
            assert fields == parse_yaml(Path("SKILL.md"), header), header
    assert plain > 1000
