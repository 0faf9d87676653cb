#!/usr/bin/env python3
"""Copy files of a published release into the current folder: the solution of a bug that it fixed.

from_release.py pypi:NAME==VERSION PATH...
"""

import sys
import tarfile
from pathlib import Path

from score import archive


def main(package: str, *paths: str) -> None:
    with tarfile.open(archive(package)) as release:
        for member in release:
            path = member.name.partition("/")[2]
            if path in paths and (content := release.extractfile(member)):
                Path(path).write_bytes(content.read())


if __name__ == "__main__":
    main(*sys.argv[1:])
