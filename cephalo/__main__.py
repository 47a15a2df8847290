import sys

from cephalo.cli.main import main

sys.exit(main())
