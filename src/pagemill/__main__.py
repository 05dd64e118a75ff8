"""`python -m pagemill`, for an environment whose scripts are not on the PATH."""

import sys

from pagemill.cli import main

if __name__ == "__main__":
    sys.exit(main())
