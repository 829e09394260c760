import sys

if not sys.flags.safe_path:
    del sys.path[0]  # `python -m` puts the working folder first, where a yaml.py would be run

from vivace.cli import main

main()
