import sys

from evoensemble.cli._main import main

if __name__ == "__main__":
    sys.exit(main())
