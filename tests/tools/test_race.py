"""bench/race.py: what it runs, checks and prints, but never how fast."""

import shutil
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import support

MPICH = ("--mpi", "mpicc.mpich", support.HYDRA)
SOURCES = support.SRCDIR / "bench/race"
APPLICATIONS = ("stencil", "transpose", "sort")


def race(*arguments):
    command = [sys.executable, support.SRCDIR / "bench/race.py", "--rounds", 2, *arguments]
    return support.run(command, env={"UCX_NET_DEVICES": "lo"}, timeout=300)


class Race(unittest.TestCase):
    def setUp(self):
        support.require("mpicc.mpich")
        self.folder = Path(tempfile.mkdtemp(dir=support.scratch()))

    def test_every_case_is_shown_and_plotted_on_both_paths(self):
        support.require("gnuplot")
        plot = self.folder / "it's a plot.svg"
        rows = [line.split() for line in race(*MPICH, "--plot", plot).check().stdout.splitlines()]
        self.assertEqual([row[0] for row in rows[1:]], ["default"] * 46 + ["tcp"] * 46)
        labels = {text.strip() for text in ElementTree.parse(plot).getroot().itertext()}
        for _, name, size, ours, theirs, _, ratio, low, _, high in rows[1:]:
            self.assertIn(f"{name} {size}", labels)
            self.assertTrue(float(ours) > 0 and float(theirs) > 0)
            self.assertTrue(float(low) <= float(ratio) <= float(high))

    def test_the_applications_are_right_on_a_grid_of_pes(self):
        for name in APPLICATIONS:
            program = support.compile_program(SOURCES / f"{name}_shmem.c", "-O2")
            with self.subTest(name):
                result = support.oshrun(6, program, env=support.TCP).check()
                self.assertEqual(result.stdout.count(f"figure {name} "), 3)

    def test_data_that_does_not_arrive_ends_the_race(self):
        copy = shutil.copytree(SOURCES, self.folder / "race", copy_function=shutil.copyfile)
        for name, put in zip(APPLICATIONS, ("double_iput", "double_put", "uint32_put")):
            source = copy / f"{name}_shmem.c"
            source.write_text(source.read_text().replace(f"shmem_{put}(", f"if (0) shmem_{put}("))
            with self.subTest(name):
                result = support.oshrun(2, support.compile_program(source, "-O2"))
                self.assertEqual((result.returncode, result.stdout), (1, ""), result)
                self.assertIn("the result is wrong", result.stderr)

    def test_bad_arguments_are_refused_before_anything_runs(self):
        for arguments, cause in [
            (["fft"], "there is no program 'fft'"),
            (["--pes", "1"], "'1' is not a whole number of at least 2"),
            (["--plot", self.folder / "missing/plot.svg"], "its folder does not exist"),
            (["--mpi", "no-such-mpicc", "mpirun"], "no-such-mpicc"),
        ]:
            with self.subTest(cause):
                result = race(*arguments)
                self.assertEqual((result.returncode != 0, result.stdout), (True, ""), result)
                self.assertIn(cause, result.stderr)
