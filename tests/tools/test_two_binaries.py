"""Different binaries run as one job if their global variables are the same, and else not at all."""

import unittest

from support import HYDRA, TCP, compile_program, require, run

# A linker that leaves no digest of the binary must not make two of them pass for one.
NO_BUILD_ID = "-Wl,--build-id=none"


def run_pair(first, second, *arguments, env=None):
    require(HYDRA)
    one, other = (compile_program("two_binaries.c", *flags.split()) for flags in (first, second))
    command = [HYDRA, "-n", 1, one, *arguments, ":", "-n", 1, other, *arguments]
    return run(command, env=env, timeout=40)


class TwoBinaries(unittest.TestCase):
    def assert_refused(self, result, pattern):
        self.assertEqual(result.returncode, 1, result)
        self.assertRegex(result.stderr, pattern, result)
        self.assertEqual(result.stderr.count("different binaries"), 1, result)

    def test_programs_with_no_globals(self):
        for env in ({}, TCP):
            run_pair("-DNO_GLOBALS", "-DNO_GLOBALS -DMORE_CALLS -O2", env=env).check()

    def test_the_same_globals_behind_different_tables_of_the_linker(self):
        for env in ({}, TCP):
            result = run_pair("", "-DMORE_CALLS", "got", env=env).check()
            self.assertEqual(result.output, "got 7\ngot 7\n")

    def test_globals_that_differ_are_named(self):
        for first, second, difference in (
            ("", "-DEXTRA", "only PE 1 has 'surplus'"),
            ("", "-DNO_GLOBALS", "only PE 0 has 'array'"),
            ("", "-DLENGTH=601", "'array' has 4800 and 4808 bytes"),
            (NO_BUILD_ID, f"{NO_BUILD_ID} -DSWAPPED", "'left' lies at the offsets 0 and 8"),
        ):
            with self.subTest(difference):
                self.assert_refused(run_pair(first, second), f"do not match: {difference}")

    def test_a_constant_that_differs_is_never_read_from_the_wrong_binary(self):
        run_pair("", "-DCONSTANT=8").check()
        result = run_pair("", "-DCONSTANT=8", "got")
        self.assertEqual(result.returncode, 1, result)
        self.assertRegex(result.stderr, "(?s)is not symmetric.*whose constants differ")
        self.assertNotIn("got", result.stdout)

    def test_stripped_binaries_run_only_with_their_like(self):
        run_pair(NO_BUILD_ID, f"{NO_BUILD_ID} -s").check()
        self.assert_refused(run_pair("", "-DMORE_CALLS -s"), "two_binaries is stripped")
        self.assert_refused(run_pair("", "-DMORE_CALLS -Wl,-x"), "stripped of its static variables")
