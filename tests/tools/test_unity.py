"""Which files the build compiles together, and the scripts' display of its progress."""

import unittest

from support import SRCDIR, run, scratch


def units(*texts):
    """The number of the unit that each file of one folder joins."""
    (scratch() / "folder").mkdir(exist_ok=True)
    names = [f"folder/{index}.cc" for index in range(len(texts))]
    for name, text in zip(names, texts):
        (scratch() / name).write_text(text + "\n")
    script = SRCDIR / "scripts/group_sources.awk"
    listing = run(["awk", "-v", "target=lib", "-v", "root=.", "-f", script, *names]).check().stdout
    return [int(line.split(":")[0][-1]) for line in listing.splitlines()]


class Grouping(unittest.TestCase):
    def test_files_that_define_one_name_are_parted(self):
        for text in [
            "constexpr int limit = 3;",
            "const Shape limit{.pes = 2};",
            "constexpr char limit[] = {};",
            "std::function<int(long)> limit;",
            "[[gnu::cold]] std::vector<std::pair<int, int>>& limit(long size) {",
            "struct limit : Base {",
            "enum class limit : bool { low, high };",
            "using limit = int;",
            "#define limit(x) x",
        ]:
            self.assertEqual(units("void limit() {}", text, "int other;"), [1, 2, 1], text)

    def test_what_files_may_share_does_not_part_them(self):
        text = """namespace twill {\nusing namespace std;\nusing comm::Mode;\n#include "a.h"
void Class::method() {\n  int local = 0;\n}\nTEST(Suite, Case) {\ntemplate <typename T = int>
using Alias = int;"""
        self.assertEqual(units(text, text), [1, 1])


class Progress(unittest.TestCase):
    def test_a_log_gets_four_lines_and_the_warnings(self):
        output = "  CXX      a.lo\n" * 40 + "a.cc: warning: odd\n  CXXLD    lib.la\n"
        script = f"source '{SRCDIR}/scripts/common.sh' && show_progress 40"
        lines = run(["bash", "-c", script], stdin=output).check().stdout.splitlines()
        expected = [f"   compiling {count} of 40" for count in (10, 20, 30, 40)]
        self.assertEqual(lines, [*expected, "a.cc: warning: odd"])
