import sys

from cudabuiltins.cli.main import main

sys.exit(main())
