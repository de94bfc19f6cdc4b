"""The API tests with the heap on a GPU, and a program with both heaps."""

import csv

import support
from gpu_runs import CUDA_HEAP, TCP, ApiTestCase, api_tests, device_tests, driver

# Two suites count teams, wherever the heap is. The flood is of millions of atomics, and on a GPU
# each takes two copies.
ALL = "-Churn.*:Capacity.*:Batching.AFlood*"
SELECTION = "Atomics.*:Locks.*:Model.*:Ordering.*:Signals.*:Transfers.*:Collective*"


class ApiOnDevice(ApiTestCase):
    def test_shared_memory(self):
        self.run_here(3, api_tests(select=ALL), {**driver(), **CUDA_HEAP})

    def test_tcp(self):
        self.run_here(2, api_tests(TCP, select=ALL), {**driver(), **CUDA_HEAP, **support.TCP})

    def test_two_hosts(self):
        self.run_on_hosts(3, 2, api_tests(select=SELECTION), {**driver(), **CUDA_HEAP})


class BothHeaps(ApiTestCase):
    def test_one_pe(self):
        self.run_here(1, device_tests(), {**driver(), "SHMEM_CHECK": "1"})

    def test_shared_memory(self):
        self.run_here(2, device_tests(), driver())

    def test_under_a_profile(self):
        self.run_here(2, device_tests(), {**driver(), "SHMEM_PROFILE": "1"})

    def test_tcp(self):
        self.run_here(2, device_tests(TCP), {**driver(), **support.TCP})

    def test_two_hosts_unbatched(self):
        self.run_on_hosts(3, 2, device_tests(), {**driver(), "SHMEM_BATCH": "0"})


class Benchmark(ApiTestCase):
    def test_moves_the_right_data_and_prints_the_baselines(self):
        for memory in ("cuda", "host,cuda", "cuda,host"):
            with self.subTest(memory):
                command = [support.tool("oshbench"), "bandwidth", "--memory", memory]
                command += ["--sizes", "70K", "--time", "1ms", "--format", "csv"]
                table = support.oshrun(2, *command, env=driver()).check().stdout
                cells = {cell for row in csv.reader(table.splitlines()) for cell in row}
                self.assertLessEqual({"cudaMemcpy_d2d", "cudaMemcpy_h2d", "cudaMemcpy_d2h"}, cells)
