"""`python -m lm_eval_longguide` is the `longguide` command."""

import sys

from lm_eval_longguide.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
