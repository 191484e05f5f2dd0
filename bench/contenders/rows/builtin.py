"""`sorted`, with the cyclic collector off."""

import gc
import sys
from operator import itemgetter

from bench.contenders.rows import load_rows
from bench.contenders.saving import save_rows

gc.disable()
source, output = sys.argv[1:]
save_rows(sorted(load_rows(source), key=itemgetter(0, 1)), output)
