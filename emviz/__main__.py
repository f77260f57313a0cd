"""`python -m emviz` is the same as `emviz`."""

import sys

from emviz.cli import main

sys.exit(main())
