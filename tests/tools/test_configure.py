"""configure's flags for libfabric, hwloc and Fortran, and the Makefile that it writes."""

import re
import tempfile
import unittest
from pathlib import Path

import support


class Configure(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # configure refuses a source folder that has been built in, so it gets a view without that.
        cls.source = support.scratch() / "source"
        cls.source.mkdir()
        for path in support.SRCDIR.iterdir():
            if path.name != "config.status":
                (cls.source / path.name).symlink_to(path)

    def configure(self, *flags):
        self.build = Path(tempfile.mkdtemp(dir=support.scratch()))
        # A cache holds for one choice of compilers.
        cache = "/dev/null" if "FC=false" in flags else support.scratch() / "cache"
        common = [f"--cache-file={cache}", "--disable-dependency-tracking"]
        return support.run([self.source / "configure", "-q", *common, *flags], cwd=self.build)

    def definitions(self, *flags):
        result = self.configure(*flags).check()
        self.assertNotIn("unrecognized", result.stderr)
        self.assertRegex(result.stdout, r"libfabric +\d+\.\d+, from /")
        found = dict(re.findall(r"#define (\w+) (.*)", (self.build / "src/config.h").read_text()))
        del found["TWILL_CONFIGURE_ARGUMENTS"]
        return found

    def test_the_flags_of_sos_users_give_the_bare_build(self):
        if not Path("/usr/include/rdma/fabric.h").exists():
            support.skip("libfabric is not in /usr")
        flags = "--with-ofi=/usr --enable-pmi-simple --enable-hard-polling --enable-ofi-mr=basic"
        self.assertEqual(self.definitions(*flags.split()), self.definitions())

    def test_flags_set_the_folder_and_the_defaults(self):
        prefix = support.scratch() / "ofi"
        (prefix / "lib64").mkdir(parents=True)
        (prefix / "lib64/libfabric.so.1").touch()
        (prefix / "include/rdma").mkdir(parents=True)
        (prefix / "include/rdma/fabric.h").write_text(
            "#define FI_MAJOR_VERSION 2\n#define FI_MINOR_VERSION 3\n"
        )
        found = self.definitions(
            f"--with-ofi={prefix}", "--disable-hard-polling", "--enable-ofi-mr=scalable"
        )
        self.assertEqual(found["TWILL_OFI_LIBDIR"], f'"{prefix}/lib64"')
        self.assertEqual(found["TWILL_OFI_VERSION"], '"2.3"')
        self.assertEqual(found["TWILL_HARD_POLLING"], "0")
        self.assertEqual(found["TWILL_OFI_MR_MODE"], '"scalable"')

    def test_fortran_is_optional(self):
        self.assertRegex(self.configure("--disable-fortran").check().stdout, r"Fortran +no")
        result = self.configure("--enable-fortran", "FC=false")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("Install gfortran, or name one with FC=", result.stderr)

    def test_one_make_builds_a_test_program_and_the_installation(self):
        self.configure().check()
        plan = support.run(["make", "-n", "MAKE=:", "check-large"], cwd=self.build).check().stdout
        self.assertIn("-o launcher/oshrun ", plan)
        self.assertNotIn("all-am", plan)

    def test_what_is_asked_for_and_absent_stops_it(self):
        for flag, cause in [
            (f"--with-ofi={self.source}", "no include/rdma/fabric.h"),
            (f"--with-hwloc={self.source}", "no include/hwloc.h"),
            ("--enable-ofi-mr=rma-event", "must be basic or scalable"),
        ]:
            with self.subTest(flag.split("=")[0]):
                result = self.configure(flag)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(cause, result.stderr)
