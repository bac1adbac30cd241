import sys
import time

from e2b import Sandbox

with Sandbox.create(timeout=3000) as box:
    print(box.sandbox_id, flush=True)
    for _ in sys.stdin:
        started = time.perf_counter()
        box.commands.run("true")
        print(time.perf_counter() - started, flush=True)
