"""Kernels on host threads, in a build with a sanitizer: `make check-gpu-sanitized`."""

import support
from gpu_runs import KernelTestCase, driver, lifecycle

OPTIONS = {"TSAN_OPTIONS": "halt_on_error=1", "UBSAN_OPTIONS": "print_stacktrace=1"}


class Sanitized(KernelTestCase):
    def test_mapped_heaps(self):
        self.run_here(2, OPTIONS)

    def test_ring(self):
        self.run_here(2, {**OPTIONS, **support.TCP})

    def test_a_heap_made_under_traffic(self):
        steps = lifecycle("init-threads exchange-under-traffic finalize")
        support.hydra(2, *steps, env={**driver(), **OPTIONS, **support.TCP}).check()
