import pytest

from vivace.config.layers import expand

ENV = {"SET": "south", "EMPTY": ""}


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("${UNSET:-north}/${SET:-north}/${EMPTY:-north}", "north/south/north"),
        ("${UNSET-north}/${EMPTY-north}/${UNSET:-}", "north//"),
        ("${UNSET:-${OTHER:-$SET}}", "south"),
        ("${UNSET:-http://a:1/b-c?d={e}}", "http://a:1/b-c?d={e}"),
        ("${UNSET} ${UNSET:-open", "${UNSET} ${UNSET:-open"),
    ],
)
def test_defaults(written, read):
    assert expand({"args": [written]}, ENV) == {"args": [read]}


def test_a_default_is_left_for_the_shell_that_may_know_the_name():
    assert expand("${UNSET:-$SET} ${SET:-x}", ENV, is_whole_env=False) == "${UNSET:-south} south"
