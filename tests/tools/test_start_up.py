"""What start-up makes, and what it says of it."""

import json
import os
import unittest

from support import TCP, compile_program, oshrun, require


def start(*arguments, flags=(), env=None, wrapper=()):
    program = compile_program("start_up.c", *flags)
    result = oshrun(2, *wrapper, program, *arguments, env=env).check()
    return json.loads(result.stdout.splitlines()[-1]), result


class StartUp(unittest.TestCase):
    def test_the_heap_has_the_size_asked_for_and_all_of_it_is_allocatable(self):
        for name, text, size in (
            ("SHMEM_SYMMETRIC_SIZE", "1.5G", 3 << 29),
            ("SHMEM_SYMMETRIC_SIZE", ".5m", 1 << 19),
            ("SMA_SYMMETRIC_SIZE", "20kk", 20 << 10),
            ("SHMEM_SYMMETRIC_SIZE", "1000", 1008),
        ):
            with self.subTest(text):
                facts, _ = start(env={name: text})
                self.assertEqual((facts["heap"], facts["whole"]), (size, 1))

    def test_a_size_that_is_asked_for_leaves_no_need_of_padding(self):
        facts, _ = start(env={"SHMEM_SYMMETRIC_SIZE": "8M", "ALIGNED": 1})
        self.assertEqual((facts["heap"], facts["whole"]), (8 << 20, 1))

    def test_the_default_heap_and_a_vast_array_cost_nothing(self):
        facts, _ = start()
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
        self.assertGreater(facts["heap"], 0)
        self.assertLessEqual(facts["heap"], memory // 4)
        self.assertLess(facts["resident_kib"], 16 << 10)

    def test_globals_are_mapped_however_the_program_is_linked(self):
        for flags in (
            (),
            ("-no-pie",),
            ("-Wl,-z,norelro",),
            ("-Wl,-z,now",),
            ("-fsanitize=address,undefined",),
            ("-mcmodel=medium",) if os.uname().machine == "x86_64" else (),
        ):
            with self.subTest(flags):
                facts, _ = start(flags=flags, wrapper=("setarch", "--addr-no-randomize"))
                self.assertEqual(facts["mapped"], 1)

    def test_under_valgrind(self):
        require("valgrind")
        facts, _ = start(
            env={"SHMEM_SYMMETRIC_SIZE": "8m"}, wrapper=("valgrind", "-q", "--error-exitcode=9")
        )
        self.assertEqual(facts["whole"], 1)

    def test_with_earlier_threads_globals_go_by_the_fabric(self):
        facts, result = start("threads", env={"SHMEM_INFO": 1})
        self.assertEqual(facts["mapped"], 0)
        self.assertIn("on-node heap: shared memory", result.stdout)
        self.assertIn("on-node globals: tcp;ofi_rxm (the program had threads", result.stdout)

    def test_info_shows_what_was_chosen_once(self):
        _, result = start(env={**TCP, "SHMEM_INFO": 1, "SHMEM_SYMMETRIC_SIZE": "8m"})
        for line in ("provider: tcp;ofi_rxm", "device: lo", "MR mode: ", "heap: 8 MiB a PE"):
            self.assertEqual(result.stdout.count(f"  {line}"), 1, result)
        _, result = start(env={"SHMEM_INFO": 1})
        self.assertIn("provider: none", result.stdout)
        self.assertIn("on-node globals: shared memory", result.stdout)

    def test_the_version_is_one_line(self):
        _, result = start(env={"SHMEM_VERSION": 1})
        self.assertRegex(result.stdout, r"\ATwill \S+ \(OpenSHMEM 1\.6\)\n\{")
