"""SHMEM_PROFILE: its counts, its files, its page in a browser, and jobs that fail."""

import json
import re
import shutil
import signal
import unittest
import urllib.parse

import support
from observed import PATHS, PROGRAMS, Job, build, new_folder, place, workload

ON = {"SHMEM_PROFILE": 1}
DATA = "twill.profile.json"
FILES = ["twill.profile.html", DATA]
PAGE_TAGS = set("html head meta title style body h1 h2 p div table tbody tr th td section svg text "
                "rect g".split())


def site(profile, mark, program="workload.c"):
    (found,) = [each for each in profile["sites"] if each["site"] == place(program, mark)]
    return found


def in_browser(page):
    """What measure_page.html finds in the page."""
    support.require("chromium")
    folder = new_folder()
    shutil.copy(page, folder / "report.html")
    probe = shutil.copy(PROGRAMS / "measure_page.html", folder)
    offline = ["--disable-background-networking", "--disable-component-update", "--no-first-run",
               "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", *offline,
               f"--user-data-dir={folder}/user", "--allow-file-access-from-files", "--dump-dom"]
    text = support.run([*command, f"file://{probe}"], env={"HOME": folder}).check().stdout
    return json.loads(urllib.parse.unquote(re.search(r"<body>(\S+)</body>", text)[1]))


class Counts(unittest.TestCase):
    def test_calls_bytes_sizes_and_traffic_are_exact(self):
        for path, env in PATHS.items():
            with self.subTest(path):
                job = workload("transfers chdir", pes=3, env={**ON, **env})
                self.assertRegex(job.result.check().stderr, "atomic_add +3,000 +23.4 KiB")
                self.assertEqual(job.files(), FILES)
                profile = job.load(DATA)
                self.assertEqual((profile["format_version"], profile["finished"]), (1, True))
                put = site(profile, "put")
                self.assertEqual((put["routine"], put["calls"], put["bytes"], put["pes"]),
                                 ("shmem_putmem", 30, 90000, 3))
                self.assertEqual(put["fabric_calls"], 30 if env else 0)
                self.assertLessEqual(put["least_ns"] * 3, put["ns"])
                self.assertLessEqual(put["ns"], put["most_ns"] * 3)
                sizes = {2**n: count for n, count in enumerate(profile["sizes"]) if count}
                self.assertEqual(sizes, {8: 3000, 4096: 30})
                self.assertEqual(profile["traffic_bytes"],
                                 [[0, 38000, 0], [0, 0, 38000], [38000, 0, 0]])

    def test_every_kind_of_call_has_its_own_line(self):
        profile = workload("kinds", env=ON).load(DATA)
        for mark in ("g swap fetch_inc_nbi iput fence quiet test set_lock clear_lock broadcast "
                     "malloc").split():
            with self.subTest(mark):
                self.assertRegex(site(profile, mark)["routine"], f"^shmem.*_{mark}$")
                self.assertEqual(site(profile, mark)["calls"], 2)

    def test_threads_and_repeated_inits_add_up(self):
        profile = workload("threads again transfers leave", env=ON).load(DATA)
        self.assertEqual((site(profile, "add")["calls"], profile["finished"]), (6000, True))

    def test_the_pe_that_comes_late_is_named(self):
        for path, env in PATHS.items():
            with self.subTest(path):
                profile = workload("late", pes=3, env={**ON, **env}).load(DATA)
                self.assertEqual(profile["awaited"][0]["pe"], 2)
                self.assertEqual([row[2] > 0 for row in profile["barrier_wait_ns"]],
                                 [True, True, False])
                self.assertIn("waited at barriers for PE 2", profile["advice"][0])

    def test_counts_stay_exact_at_busy_sites(self):
        for path, env in PATHS.items():
            with self.subTest(path):
                profile = workload("sizes", env={**ON, **env}).load(DATA)
                for mark, size in (("varied", 58), ("signal", 64), ("repeated", 3), ("await", 0)):
                    found = site(profile, mark)
                    self.assertEqual((found["calls"], found["bytes"]), (2000, 2000 * size), mark)
                self.assertEqual(site(profile, "varied")["fabric_calls"], 2000 if env else 0)
                sizes = {2**n: count for n, count in enumerate(profile["sizes"]) if count}
                self.assertEqual(sizes, {16: 1000, 64: 2000, 128: 1000})

    def test_busy_sites_give_the_right_values_and_counts(self):
        sizes = {"set": 4, "fence": 0, "or": 4, "quiet": 0, "fetch_xor": 4, "swap_nbi": 4, "g": 4,
                 "swap": 8, "p": 4, "get": 8, "iget": 4}
        for path, env in PATHS.items():
            with self.subTest(path):
                job = workload("busy", env={**ON, **env})
                job.result.check()
                profile = job.load(DATA)
                for mark, size in sizes.items():
                    found = site(profile, f"busy {mark}")
                    self.assertEqual((found["calls"], found["bytes"], found["fabric_calls"]),
                                     (2000, 2000 * size, 2000 if env and size else 0), mark)
                each = 1000 * sum(sizes.values())
                self.assertEqual(profile["traffic_bytes"], [[0, each], [each, 0]])

    def test_busy_sites_still_refuse_mistakes(self):
        for path, env in PATHS.items():
            for step, cause in (("misalign", "atomic_inc: .*aligned"), ("null", "fetch is NULL")):
                with self.subTest(path, step=step):
                    result = workload(step, env={**ON, **env}).result
                    self.assertEqual(result.returncode, 1, result)
                    self.assertRegex(result.stderr, cause)

    def test_a_pe_that_comes_late_after_many_quick_barriers_is_named(self):
        profile = workload("hurry late", env=ON).load(DATA)
        self.assertEqual(site(profile, "hurry")["calls"], 10000)
        # PE 1 sleeps for a second.
        self.assertGreater(profile["barrier_wait_ns"][0][1], 0.5e9)

    def test_sites_lie_beyond_overloads_and_pshmem_tools(self):
        for level in ("-O0", "-O2"):
            profile = Job(1, build("overloads.cc", level), env=ON).load(DATA)
            self.assertEqual(site(profile, "put", "overloads.cc")["routine"], "shmem_long_p")
            self.assertEqual(site(profile, "wait", "overloads.cc")["calls"], 1)
        source = support.SRCDIR / "tests/api/programs/profiled.c"
        job = Job(1, support.compile_program(source, "-g"), env=ON)
        self.assertIn("init 1 barrier 1 quiet 0 malloc 1 p 1 sync 1", job.result.check().stdout)
        (put,) = [each for each in job.load(DATA)["sites"] if each["routine"] == "shmem_long_p"]
        line = source.read_text().splitlines()[int(put["site"].split(":")[1]) - 1]
        self.assertIn("shmem_p(word", line)


class Files(unittest.TestCase):
    def test_prefixes(self):
        for value, files in (("Off", []), (" Yes", FILES), (".", FILES),
                             ("Run 7", ["Run 7.profile.html", "Run 7.profile.json"])):
            with self.subTest(value):
                self.assertEqual(workload("transfers", env={"SHMEM_PROFILE": value}).files(), files)

    def test_a_bad_prefix_ends_the_job_at_its_start(self):
        result = workload("hang", env={"SHMEM_PROFILE": "absent/run"}).result
        self.assertEqual(result.returncode, 1, result)
        self.assertRegex(result.stderr, r"cannot write \S+absent/run.*No such.*\n.*SHMEM_PROFILE")

    def test_a_failing_job_leaves_the_profile_and_trace_of_all_pes(self):
        ends = {"crash": 128 + signal.SIGSEGV, "term": 128 + signal.SIGTERM, "exit": 3,
                "global_exit": 3}
        cases = [(end, support.oshrun) for end in ends] + [("crash", support.hydra)]
        for end, launch in cases:
            with self.subTest(end, launcher=launch.__name__):
                env = {**ON, "SHMEM_TRACE": 1}
                job = workload(f"transfers {end}", pes=3, env=env, launch=launch)
                if launch is support.oshrun:
                    self.assertEqual(job.result.returncode, ends[end], job.result)
                profile = job.load(DATA)
                self.assertEqual((profile["finished"], profile["recorded_pes"]), (False, 3))
                self.assertEqual(site(profile, "add")["calls"], 3000)
                events = job.load("twill.trace.json")["traceEvents"]
                self.assertEqual(sum(each["name"] == "shmem_putmem" for each in events), 30)
                self.assertEqual(job.files(), [*FILES, "twill.trace.json"])

    def test_a_hung_job_shows_the_call_that_never_ended(self):
        job = workload("hang", env={**ON, "SHMEM_TRACE": 1, "SHMEM_HANG_TIMEOUT": 0.5})
        self.assertGreater(site(job.load(DATA), "hang")["ns"], 0)
        events = job.load("twill.trace.json")["traceEvents"]
        self.assertEqual({each["name"] for each in events if "unfinished" in each.get("args", {})},
                         {"shmem_barrier_all", "shmem_long_wait_until"})


class Page(unittest.TestCase):
    def test_names_stay_text(self):
        name = "<img src=x onerror='a'>&amp;\"\\é.c"
        source = new_folder() / "awkward.c"
        text = (support.SRCDIR / "examples/lookup.c").read_text()
        quoted = json.dumps(name, ensure_ascii=False)[1:-1]
        source.write_text(f'#line 1 "<b>/\\377\\033{quoted}"\n{text}')
        job = Job(2, support.compile_program(source, "-g"), env={**ON, **support.TCP})
        self.assertNotIn("\033", job.result.check().stderr)
        page = in_browser(job.folder / FILES[0])
        self.assertLessEqual(set(page["tags"]), PAGE_TAGS)
        self.assertEqual(page["sites"], [each["site"] for each in job.load(DATA)["sites"]])
        self.assertTrue(page["sites"][0].startswith(f"??{name}:"), page)
        self.assertTrue(page["files"][0].endswith(f"<b>/??{name}"), page)
        self.assertIn(name, page["advice"][0])
        self.assertEqual((page["cells"], page["first_cell"]), (4, "PE 0 with PE 0: 7.8 KiB"))

    def test_ten_thousand_pes(self):
        folder = new_folder()
        support.run([support.BUILDDIR / "tests/observe/large_report"], cwd=folder).check()
        for path in folder.iterdir():
            self.assertLess(path.stat().st_size, 5_000_000, path)
        profile = json.loads((folder / "large.profile.json").read_text())
        self.assertEqual((profile["pes"], len(profile["sites"])), (10_000, 1000))
        page = in_browser(folder / "large.profile.html")
        self.assertLessEqual(set(page["tags"]), PAGE_TAGS)
        self.assertEqual((page["cells"], page["waits"]), (64 * 64, 64 * 64))
        self.assertRegex(page["first_cell"], "^PEs 0-156 with PEs 0-156: ")
        self.assertGreaterEqual(page["cell_width"], 4)
        self.assertFalse(page["is_too_wide"])
        self.assertLess(page["height"], 2500)
