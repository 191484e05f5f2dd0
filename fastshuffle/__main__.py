import sys

from fastshuffle.cli.main import main

sys.exit(main())
