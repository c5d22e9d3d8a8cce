"""`make bench`: every benchmark, or those named. Exits 1 if a target is missed."""

import sys

from tools.bench import admission, dumps, events, growth, repairs, reports, reviews, startup
from tools.bench.measure import report

BENCHMARKS = {
    "admission": admission,
    "reviews": reviews,
    "startup": startup,
    "dumps": dumps,
    "growth": growth,
    "reports": reports,
    "events": events,
    "repairs": repairs,
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"unknown benchmark {', '.join(sorted(unknown))}; there are {', '.join(BENCHMARKS)}")
met = True
for name in sys.argv[1:] or BENCHMARKS:
    print(f"{name}:", flush=True)
    met &= report(BENCHMARKS[name].figures())
sys.exit(not met)
