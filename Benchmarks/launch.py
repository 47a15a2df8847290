"""Run Python with the given arguments, and print its seconds and peak memory in bytes.

A child's peak starts from its parent's, so only so small a parent can measure it.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
    sys.exit(status)
