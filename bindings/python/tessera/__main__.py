"""The `tessera` command, which the package carries."""

import os
import sys

from ._library import COMMAND


def main() -> None:
    os.execv(COMMAND, ["tessera", *sys.argv[1:]])


if __name__ == "__main__":
    main()
