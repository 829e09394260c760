"""`vivace -l`: the installed extensions."""

import sys

from vivace.config.extensions import listing
from vivace.core.text import printable
from vivace.runtime.options import Options, load_config_for


def show(options: Options) -> int:
    config = load_config_for(options)
    print(printable(listing(config)))
    for warning in config.warnings:
        print(printable(warning), file=sys.stderr)
    return 0
