"""Every speed benchmark, one after another: `make bench`."""

import subprocess
import sys

for name in ("speed", "service", "interfaces", "readers", "large_graphs", "model"):
    print(f"## python -m benchmarks.{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
