"""The windows that a screen test runs in: three widths, light and dark, and NO_COLOR."""

from itertools import product
from typing import NamedTuple

# xterm's default palette, under the names that pyte gives its colours.
PALETTE = {
    "black": "000000",
    "red": "cd0000",
    "green": "00cd00",
    "brown": "cdcd00",
    "blue": "0000ee",
    "magenta": "cd00cd",
    "cyan": "00cdcd",
    "white": "e5e5e5",
    "brightblack": "7f7f7f",
    "brightred": "ff0000",
    "brightgreen": "00ff00",
    "brightbrown": "ffff00",
    "brightblue": "5c5cff",
    "brightmagenta": "ff00ff",
    "brightcyan": "00ffff",
    "brightwhite": "ffffff",
}
# Low, since users tune their own palettes. It catches white or yellow on white, and black on black.
MIN_CONTRAST = 1.9


class Look(NamedTuple):
    columns: int
    theme: str  # "dark", "light" or "no-color"

    def __str__(self):
        return f"{self.columns}-{self.theme}"

    @property
    def env(self):
        colors = {"COLORFGBG": "0;15" if self.theme == "light" else "15;0"}
        return colors | ({"NO_COLOR": "1"} if self.theme == "no-color" else {})

    def assert_readable(self, screen):
        """Fails if any character on pyte's screen would be lost in its background."""
        ink, paper = ("000000", "ffffff") if self.theme == "light" else ("e5e5e5", "000000")
        lines = screen.display
        for number, row in screen.buffer.items():
            for cell in row.values():
                where = f"{cell} in {lines[number].rstrip()!r}"
                if self.theme == "no-color":
                    assert cell.fg == cell.bg == "default", where
                elif cell.data.strip():
                    assert _contrast(_rgb(cell.fg, ink), _rgb(cell.bg, paper)) >= MIN_CONTRAST, (
                        where
                    )


EACH_ONCE = [Look(60, "light"), Look(80, "dark"), Look(160, "no-color")]
ALL_PAIRS = [Look(*pair) for pair in product((60, 80, 160), ("dark", "light", "no-color"))]


def _rgb(color, default):
    return default if color == "default" else PALETTE.get(color, color)


def _contrast(*colors):
    """The contrast ratio of WCAG 2."""
    darker, lighter = sorted(map(_luminance, colors))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(color):
    channels = (value / 255 for value in bytes.fromhex(color))
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return sum(c * weight for c, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))
