import sys

from csopt._cli import main

if __name__ == "__main__":
    sys.exit(main())
