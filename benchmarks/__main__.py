"""Every speed benchmark, one after another: `make bench`. It redraws the plot in the docs."""

import subprocess
import sys

for part in ("speed --plot docs/images/speed.svg", "service", "interfaces", "readers", "large_graphs", "model"):
    print(f"## python -m benchmarks.{part}\n", flush=True)
    subprocess.run([sys.executable, "-m", *f"benchmarks.{part}".split()], check=True)
