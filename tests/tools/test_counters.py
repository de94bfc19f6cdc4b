"""The shmemx_pcntr routines of Sandia OpenSHMEM."""

import unittest

from support import TCP, compile_program, oshrun


class Counters(unittest.TestCase):
    def assert_counts(self, env, counts, target):
        result = oshrun(2, compile_program("counters.c"), env=env).check()
        expected = [f"default: {counts}", f"private: {counts}", f"target: {target}"]
        self.assertEqual(sorted(result.stdout.splitlines()), expected)

    def test_nothing_is_counted_on_a_node(self):
        self.assert_counts({}, "0 writes, 0 reads, small puts not counted", "none")

    def test_transfers_and_batches_are_counted_and_complete(self):
        self.assert_counts(TCP, "10 writes, 10 reads, small puts in batches", "some")

    def test_without_batching_each_put_counts(self):
        env = {**TCP, "SHMEM_BATCH": "0"}
        self.assert_counts(env, "10 writes, 10 reads, small puts one by one", "some")

    def test_bad_arguments_are_named(self):
        for mistake, message in [
            ("null", "shmemx_pcntr_get_all: the pointer for the result is NULL"),
            ("context", "shmemx_pcntr_get_issued_write: the context is SHMEM_CTX_INVALID"),
        ]:
            result = oshrun(1, compile_program("counters.c"), mistake)
            self.assertEqual(result.returncode, 1, result)
            self.assertIn(message, result.stderr)
