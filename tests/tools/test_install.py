"""What an installation holds, and the ways in which other projects find it."""

import difflib
import re
import shlex
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from support import BUILDDIR, PREFIX, PROGRAMS, SRCDIR, oshrun, require, run, scratch, tool

TOOLS = ["oshcc", "oshc++", "oshCC", "oshcxx", "oshrun", "oshinfo", "oshbench"]
if (PREFIX / "include/shmem.fh").exists():
    TOOLS.append("oshfort")


def new_folder():
    return Path(tempfile.mkdtemp(dir=scratch()))


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())


def version():
    return re.search(r"AC_INIT\(\[Twill\], \[(.*?)\]", (SRCDIR / "configure.ac").read_text())[1]


class Consumers(unittest.TestCase):
    def pkg_config(self, *arguments):
        require("pkg-config")
        env = {"PKG_CONFIG_PATH": PREFIX / "lib/pkgconfig"}
        return shlex.split(run(["pkg-config", *arguments, "twill"], env=env).check().stdout)

    def cmake(self, folder, request):
        require("cmake")
        shutil.copy(PROGRAMS / "neighbour.c", folder)
        (folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.19)
            project(consumer C)
            find_package(Twill {request} REQUIRED)
            find_package(Twill REQUIRED)
            message(STATUS "launcher: ${{Twill_OSHRUN}}")
            add_executable(app neighbour.c)
            target_link_libraries(app PRIVATE Twill::shmem)
        """)
        return run(["cmake", "-S", folder, "-B", folder / "out", f"-DCMAKE_PREFIX_PATH={PREFIX}"])

    def test_pkg_config(self):
        self.assertEqual(self.pkg_config("--modversion"), [version()])
        program = new_folder() / "app"
        for static in ([], ["--static"]):
            flags = self.pkg_config("--cflags", "--libs", *static)
            run(["cc", PROGRAMS / "neighbour.c", "-o", program, *flags]).check()
            self.assertEqual(oshrun(2, program).check().stdout, "sum 3\n")
            headers = run(["objdump", "-p", program]).check().stdout
            self.assertEqual("libtwill.so" in headers, not static, flags)

    def test_cmake(self):
        folder = new_folder()
        self.assertIn(f"launcher: {tool('oshrun')}\n", self.cmake(folder, "0.1").check().stdout)
        run(["cmake", "--build", folder / "out"]).check()
        self.assertEqual(oshrun(2, folder / "out/app").check().stdout, "sum 3\n")

    def test_cmake_refuses_a_request_for_a_later_release(self):
        result = self.cmake(new_folder(), "99")
        self.assertNotEqual(result.returncode, 0, result)
        self.assertIn(f"version: {version()}", result.stderr)

    def test_spack_recipe_is_for_this_release(self):
        recipe = SRCDIR / "packaging/spack_repo/twill/packages/twill/package.py"
        self.assertIn(f'version("{version()}")', recipe.read_text())


class Contents(unittest.TestCase):
    def test_abi_is_the_recorded_one(self):
        for kind in ("symbols", "constants"):
            with self.subTest(kind):
                recorded = (SRCDIR / f"packaging/abi/{kind}.txt").read_text().splitlines()
                found = run([sys.executable, SRCDIR / "scripts/list_abi.py", PREFIX, kind]).check()
                changes = difflib.unified_diff(recorded, found.stdout.splitlines(), n=0)
                self.assertEqual(list(changes), [], "see 'The ABI' in docs/contributing.md")

    def test_every_tool_has_a_manual_page(self):
        self.assertEqual(sorted(path.name for path in (PREFIX / "bin").iterdir()), sorted(TOOLS))
        pages = {path.name for path in PREFIX.glob("share/man/man[!3]/*") if path.exists()}
        self.assertEqual(pages, {f"{name}.1" for name in TOOLS} | {"twill.7"})

    def test_no_stand_in_is_installed(self):
        libraries = {path.name.split(".")[0] for path in PREFIX.rglob("lib*.so*")}
        self.assertEqual(libraries, {"libtwill"})

    def test_documents_are_installed_and_their_links_hold(self):
        pages = sorted(SRCDIR.glob("docs/*.md"))
        installed = sorted(PREFIX.glob("share/doc/twill/*.md"))
        self.assertEqual([page.name for page in installed], [page.name for page in pages])
        for page in [SRCDIR / "README.md", *pages]:
            for target in re.findall(r"\]\(([\w./-]+\.md)[)#]", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page} links to {target}")

    def test_destdir_leaves_no_trace_and_uninstall_leaves_no_file(self):
        root = new_folder()
        make = ["make", "-C", BUILDDIR, f"DESTDIR={root}"]
        run([*make, "install"], timeout=300).check()
        installed = files_in(root)
        self.assertEqual(
            sorted(path.name for path in installed), sorted(path.name for path in files_in(PREFIX))
        )
        for path in installed:
            self.assertNotIn(bytes(root), path.read_bytes(), path)
            self.assertTrue(path.stat().st_mode & 0o004, f"others cannot read {path}")
        run([*make, "uninstall"]).check()
        self.assertEqual(files_in(root), [])
