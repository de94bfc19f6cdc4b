"""oshrun as a command: options, environment, streams, binding and signals. The PEs are shells."""

import fcntl
import os
import pty
import signal
import socket
import tempfile
import termios
import unittest
from pathlib import Path

import support
from live_job import LiveJob, read_until, state_of, wait_until
from support import oshrun, run, tool

OSHRUN = tool("oshrun")


def shells(pes, script, *arguments, **options):
    return oshrun(pes, *arguments, "sh", "-c", script, **options)


def script_named(name, body="exit 0"):
    path = support.scratch() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class CommandLine(unittest.TestCase):
    def test_help_and_version(self):
        self.assertIn("usage: oshrun", run([OSHRUN, "--help"]).check().stdout)
        self.assertRegex(run([OSHRUN, "--version"]).check().stdout, r"^oshrun \(Twill\) \d")

    def test_refusals_give_the_cause_once(self):
        for arguments, status, message in [
            ([], 2, "no program was named"),
            (["--hostfiel", "f", "true"], 2, "Did you mean --hostfile?"),
            (["-n", 3, "no-such-program"], 127, "cannot run no-such-program: No such file"),
            (["-n", 3, "/etc/passwd"], 126, "cannot run /etc/passwd: Permission denied"),
            (["--launcher", "nothing", "true"], 2, 'the launcher "nothing" was not found'),
            (["--launcher", "local", "-H", "node9", "true"], 2, "cannot start PEs on node9"),
        ]:
            with self.subTest(message):
                result = run([OSHRUN, *arguments])
                self.assertEqual((result.returncode, result.stderr.count(message)), (status, 1))

    def test_a_bad_host_file_line_is_named(self):
        (support.scratch() / "bad").write_bytes(b"# hosts\r\nnode1:2\r\nnode2 slots=x\r\n")
        result = run([OSHRUN, "--dry-run", "--hostfile", "bad", "true"])
        self.assertEqual(result.returncode, 2)
        self.assertIn('oshrun: bad, line 3: "node2 slots=x"', result.stderr)

    def test_finds_a_program_in_the_current_folder(self):
        script_named("a program", 'echo "$1"')
        self.assertEqual(oshrun(2, "a program", "x y").check().stdout, "x y\nx y\n")

    def test_environment(self):
        script = 'echo "$PMI_RANK/$PMI_SIZE $A $B $SHMEM_CHECK $SHMEM_HANG_TIMEOUT"'
        options = ["-x", "B=b=2", "--check", "--hang-timeout", 9]
        result = shells(2, script, *options, env={"A": "a", "B": "old", "PMI_RANK": 7}).check()
        self.assertCountEqual(result.stdout.splitlines(), ["0/2 a b=2 1 9", "1/2 a b=2 1 9"])

    def test_many_pes_need_no_higher_limit_on_open_files(self):
        result = run(["prlimit", "--nofile=64:1024", OSHRUN, "-n", 100, "sh", "-c", "ulimit -n"])
        self.assertEqual(result.check().stdout, "64\n" * 100)
        result = run(["prlimit", "--nofile=64", OSHRUN, "-n", 100, "true"])
        self.assertIn("100 PEs need 516 open files, but the limit is 64", result.stderr)


class ChoiceOfLauncher(unittest.TestCase):
    def plan(self, installed, *arguments, **env):
        folder = support.scratch() / "-".join(["path", *installed])
        for name in installed:
            script_named(f"{folder.name}/{name}", "echo 'mpirun (Open MPI) 5.0.0'")
        result = run([OSHRUN, "--dry-run", *arguments, "p"], env={"PATH": folder, **env})
        return result.output.replace(f"{folder}/", "")

    def test_hosts_go_to_hydra_or_else_to_prrte(self):
        both = ["mpiexec.hydra", "prterun", "srun"]
        self.assertEqual(self.plan(both, "-H", "a,b"), "mpiexec.hydra -hosts a,b -ppn 1 -n 2 p\n")
        self.assertRegex(self.plan(["prterun"], "-H", "a"), "^prterun --host a:1 ")
        self.assertRegex(self.plan(["mpirun"], "-H", "a"), "^mpirun --host a:1 ")
        self.assertIn("starting PEs on a needs mpiexec.hydra", self.plan(["srun"], "-H", "a"))

    def test_an_allocation_means_srun(self):
        self.assertRegex(self.plan(["srun"], "-n", 2, SLURM_JOB_ID=1), "^srun --mpi=pmi2 ")
        self.assertRegex(self.plan(["srun"], "--launcher", "local", SLURM_JOB_ID=1), "^PE 0 on ")

    def test_this_host_needs_nothing_installed(self):
        self.assertEqual(self.plan([], "-H", "localhost:3").count(": p\n"), 3)
        self.assertRegex(self.plan([], SLURM_JOB_ID=1), "^PE 0 on ")

    def test_a_named_launcher_keeps_its_options(self):
        plan = self.plan(["aprun"], "-n", 2, OSHRUN_LAUNCHER="aprun -q")
        self.assertEqual(plan, "aprun -q -n 2 p\n")
        plan = self.plan(["mpiexec.hydra"], "--launcher", "Hydra -l", OSHRUN_LAUNCHER="aprun")
        self.assertEqual(plan, "mpiexec.hydra -l p\n")


class SeveralPrograms(unittest.TestCase):
    def test_are_one_job_with_settings_and_numbers_of_their_own(self):
        script = """echo cmd=get_appnum >&$PMI_FD; read -r _ number <&$PMI_FD
            echo $0 $PMI_RANK/$PMI_SIZE $number $A $B"""
        first = ["-genv", "A=all", "-x", "B=own", "bash", "-c", script, "a"]
        second = ["-n", 2, "-x", "A=own", "bash", "-c", script, "b"]
        lines = oshrun(1, *first, ":", *second).check().stdout.splitlines()
        expected = ["a 0/3 appnum=0 all own", "b 1/3 appnum=1 own", "b 2/3 appnum=1 own"]
        self.assertCountEqual(lines, expected)

    def test_a_failure_of_one_ends_the_other(self):
        for second, status in [(["sh", "-c", "exit 3"], 3), (["./none"], 127)]:
            with self.subTest(status), LiveJob("sleep", 60, ":", "-n", 1, *second) as job:
                self.assertEqual((job.finish().returncode, job.processes()), (status, []))

    def test_a_colon_before_anything_else_is_an_argument(self):
        self.assertEqual(oshrun(1, "echo", ":", "b", ":", "-v", ":").check().stdout, ": b : -v :\n")

    def test_a_dry_run_shows_the_program_of_each_pe(self):
        plan = oshrun(1, "--dry-run", "a", ":", "-n", 2, "-x", "A=1", "b").check().stdout
        commands = [line.split(": ")[1] for line in plan.splitlines()]
        self.assertEqual(commands, ["a", "env A=1 b", "env A=1 b"])

    def test_any_mpiexec_gets_the_colon(self):
        launcher = script_named("other/mpiexec", 'printf "%s\\n" "$*"')
        result = oshrun(1, "--launcher", launcher, "a", ":", "-n", 2, "b")
        self.assertEqual(result.check().stdout, "-n 1 a : -n 2 b\n")


class HostFileForTheLauncher(unittest.TestCase):
    """The launchers are stand-ins, so no host is contacted."""

    # It reads the file twice, in a child that has no descriptor of its parent's.
    PRINT_FILE = """for word; do case $word in */fd/*) file=${word#*=};; esac; done
        case $file in /proc/*) close="${file##*/}<&-";; esac
        bash -c "cat $file >/dev/null && cat $file $close" """
    NAMES = [f"node{k:05}" for k in range(1, 20001)]

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=support.scratch()))
        self.options = {"env": {"TMPDIR": self.folder}, "cwd": self.folder}

    def tearDown(self):
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_20000_hosts_arrive_in_a_run_and_through_a_dry_run(self):
        first, *rest = self.NAMES
        for name, pes, lines in [
            ("mpiexec.hydra", 20001, [f"{first}:2"] + [f"{host}:1" for host in rest]),
            ("prterun", 40000, [f"{host} slots=2" for host in self.NAMES]),
            ("srun", 20000, self.NAMES),
            ("srun", 20001, [first] + self.NAMES),
        ]:
            with self.subTest(name, pes=pes):
                launcher = script_named(f"printing/{name}", self.PRINT_FILE)
                words = ["--launcher", launcher, "--hosts", "node[00001-20000]", "true"]
                line = oshrun(pes, "--dry-run", *words, **self.options).check().stdout
                self.assertEqual(line.count("\n"), 1)
                for result in (
                    oshrun(pes, *words, **self.options),
                    run(["sh"], stdin=line, **self.options),
                ):
                    self.assertTrue(result.check().stdout.splitlines() == lines)

    def test_the_launcher_still_takes_the_place_of_oshrun(self):
        launcher = script_named("waiting/srun", "echo 0 $$; exec sleep 60")
        with LiveJob("--launcher", launcher, "-H", "a,b", "true", **self.options) as job:
            self.assertEqual(job.pids(1), [job.process.pid])
            job.process.kill()
            self.assertEqual((job.finish().returncode, job.processes()), (-signal.SIGKILL, []))

    def test_a_limit_on_file_sizes_is_named(self):
        words = ["--launcher", script_named("idle/srun"), "-H", "a,b", "true"]
        result = run(["prlimit", "--fsize=1", OSHRUN, *words], **self.options)
        self.assertEqual(result.returncode, 2)
        self.assertIn("cannot make the launcher's host file: File too large", result.stderr)


class Binding(unittest.TestCase):
    ALL = sorted(os.sched_getaffinity(0))

    def cpus(self, pes, *options, allowed=ALL):
        script = "import os; print(*os.sched_getaffinity(0))"
        command = [OSHRUN, "-n", pes, *options, "python3", "-S", "-c", script]
        result = run(["taskset", "-c", ",".join(map(str, allowed)), *command]).check()
        return sorted(sorted(map(int, line.split())) for line in result.stdout.splitlines())

    def test_pes_get_cpus_of_their_own_while_there_are_enough(self):
        two = self.ALL[:2]
        self.assertEqual(self.cpus(len(two), allowed=two), [[cpu] for cpu in two])
        self.assertEqual(self.cpus(3, allowed=two), [two] * 3)

    def test_options(self):
        self.assertEqual(self.cpus(2, "--bind-to", "none"), [self.ALL] * 2)
        self.assertEqual([len(cpus) for cpus in self.cpus(3, "--bind-to", "hwthread")], [1] * 3)

    def test_stays_within_its_own_cpus(self):
        last = self.ALL[-1:]
        self.assertEqual(self.cpus(2, "--bind-to", "core", allowed=last), [last] * 2)


class Streams(unittest.TestCase):
    def test_input_goes_to_pe_0_only(self):
        result = shells(3, 'echo "$PMI_RANK $(wc -c)"', stdin="x" * 300000).check()
        self.assertCountEqual(result.stdout.splitlines(), ["0 300000", "1 0", "2 0"])

    def test_lines_stay_whole_however_long_or_slow(self):
        script = """for i in 1 2 3; do
            head -c 100000 /dev/zero | tr '\\0' $PMI_RANK; printf e$PMI_RANK >&2
            sleep 0.1; echo; echo . >&2; done; printf end"""
        result = shells(3, script).check()
        lines = [digit * 100000 for digit in "012" * 3] + ["end"] * 3
        self.assertTrue(sorted(result.stdout.splitlines()) == sorted(lines))
        self.assertCountEqual(result.stderr.splitlines(), ["e0.", "e1.", "e2."] * 3)

    def test_a_slow_reader_loses_nothing(self):
        reader = 'sleep 0.3; sort -n | uniq -c | grep -c " 2 "'
        pipeline = f'"{OSHRUN}" -n 2 seq 500000 2>&1 | ({reader})'
        self.assertEqual(run(["sh", "-c", pipeline]).check().stdout, "500000\n")

    def test_a_reader_that_leaves_ends_the_job_quietly(self):
        result = run(["bash", "-o", "pipefail", "-c", f'"{OSHRUN}" -n 2 yes | head -n 1'])
        self.assertEqual((result.returncode, result.output), (141, "y\n"))

    def test_a_stalled_reader_does_not_hide_a_death(self):
        with LiveJob("-n", 2, "sh", "-c", "echo $PMI_RANK $$; sleep 0.2; exec yes") as job:
            pids = job.pids(2)
            wait_until(lambda: Path(f"/proc/{pids[0]}/comm").read_text() == "yes\n", "a flood")
            os.kill(pids[1], signal.SIGKILL)
            wait_until(lambda: job.processes() == [job.process.pid], "the PEs end", 5)
            self.assertEqual(job.finish().returncode, 137)

    def test_output_that_cannot_be_written_fails_the_job(self):
        result = run(["sh", "-c", f'"{OSHRUN}" -n 2 echo lost >/dev/full'])
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot write the PEs' output: No space left on device", result.stderr)

    def test_closed_streams_and_a_shells_own_filter(self):
        script = f'"{OSHRUN}" -n 2 echo a > >(sleep 0.2; tr a b) <&- 2>&-'
        self.assertEqual(run(["bash", "-c", script]).check().stdout, "b\nb\n")

    def on_a_terminal(self, script):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        streams["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        return keyboard, LiveJob("-n", 2, "sh", "-c", script, **streams)

    def test_a_pe_that_reads_the_terminal_itself_is_no_silent_hang(self):
        keyboard, job = self.on_a_terminal("read line </dev/tty")
        with job:
            read_until(keyboard, lambda text: "tried to use the terminal itself" in text)
            self.assertEqual(job.finish().returncode, 128 + signal.SIGTTIN)

    def test_a_terminal_shows_prompts_feeds_pe_0_and_interrupts(self):
        script = '[ $PMI_RANK = 1 ] || { printf "name? "; read n; echo "hello $n"; }; exec sleep 60'
        keyboard, job = self.on_a_terminal(script)
        with job:
            read_until(keyboard, lambda text: "name? " in text)
            os.write(keyboard, b"there\n")
            read_until(keyboard, lambda text: "hello there" in text)
            os.write(keyboard, b"\x03")
            self.assertEqual(job.finish().returncode, -signal.SIGINT)
            self.assertEqual(job.processes(), [])


class Signals(unittest.TestCase):
    def start(self, traps=""):
        script = f"{traps}\necho $PMI_RANK $$; while :; do sleep 60 & wait; done"
        return LiveJob("-n", 2, "sh", "-c", script)

    def test_user_signals_are_passed_on_and_pes_may_choose_their_status(self):
        with self.start("trap 'echo usr' USR1; trap 'echo saved; exit 5' TERM") as job:
            job.pids(2)
            job.process.send_signal(signal.SIGUSR1)
            self.assertEqual(job.lines(2), ["usr"] * 2)
            job.process.terminate()
            result = job.finish()
            self.assertEqual((result.returncode, result.stdout), (5, "saved\n" * 2))

    def test_pes_that_ignore_a_request_to_end_are_killed(self):
        with self.start("trap '' TERM") as job:
            job.pids(2)
            job.process.terminate()
            result = job.finish()
            self.assertEqual((result.returncode, job.processes()), (143, []))
            self.assertIn("oshrun: got signal 15 (Terminated)", result.stderr)

    def test_suspend_and_resume(self):
        with LiveJob("-n", 2, "sh", "-c", "echo $PMI_RANK $$; exec sleep 60") as job:
            pids = [job.process.pid, *job.pids(2)]
            job.process.send_signal(signal.SIGTSTP)
            wait_until(lambda: all(state_of(pid) == "T" for pid in pids), "all stop")
            job.process.send_signal(signal.SIGCONT)
            wait_until(lambda: all(state_of(pid) != "T" for pid in pids), "all go on")

    def test_killing_oshrun_kills_what_scripts_started_too(self):
        with self.start() as job:
            job.pids(2)
            wait_until(lambda: len(job.processes()) == 5, "each shell starts a child")
            job.process.kill()
            wait_until(lambda: not job.processes(), "no process is left", 5)


class Statuses(unittest.TestCase):
    def test_the_first_failure_counts_and_the_rest_are_ended(self):
        script = "trap '' TERM; [ $PMI_RANK = 1 ] && { echo why >&2; exit 3; }; sleep 60"
        with LiveJob("-n", 3, "sh", "-c", script) as job:
            result = job.finish()
            message = f"why\noshrun: PE 1 on {socket.gethostname()} exited with status 3\n"
            self.assertEqual((result.returncode, result.stderr, job.processes()), (3, message, []))

    def test_an_early_success_ends_nobody(self):
        result = shells(2, "[ $PMI_RANK = 0 ] || { sleep 1; echo late; }").check()
        self.assertEqual(result.output, "late\n")

    def test_daemons_do_not_outlive_the_job(self):
        script = "setsid sh -c 'sleep 60 & sleep 60' >/dev/null 2>&1 & sleep 60 & sleep 0.1"
        with LiveJob("-n", 2, "sh", "-c", script) as job:
            job.finish().check()
            self.assertEqual(job.processes(), [])

    def test_a_malformed_pmi_request_ends_the_job(self):
        result = oshrun(1, "bash", "-c", 'echo nonsense >&"$PMI_FD"; sleep 60')
        self.assertEqual(result.returncode, 1)
        self.assertIn('broke the PMI protocol: malformed PMI message "nonsense"', result.stderr)
