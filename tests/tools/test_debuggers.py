"""Jobs under gdb: started by oshrun --gdb, by the user's own line, and attached later."""

import fcntl
import os
import pty
import re
import signal
import socket
import tempfile
import termios
import unittest
from pathlib import Path

import support
from live_job import LiveJob, read_until, state_of, wait_until
from support import oshrun

HOST = socket.gethostname()
# gdb would otherwise read the debugging symbols of the C library, which takes seconds.
QUICK_GDB = "set debug-file-directory /nonexistent\nset style enabled off\n"


def lifecycle(steps):
    return [support.compile_program("lifecycle.c", "-g"), *steps.split()]


class WithGdb(unittest.TestCase):
    def setUp(self):
        support.require("gdb")
        # A socket's path must be short.
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / ".gdbinit").write_text(QUICK_GDB)
        (self.folder / ".gdbearlyinit").write_text("set startup-quietly on\n")
        self.env = {"HOME": self.folder, "TMPDIR": self.folder, "TERM": "xterm", "SHELL": "/bin/sh"}


class Batch(WithGdb):
    def test_a_crash_gets_a_backtrace_and_keeps_its_status(self):
        # With no terminal, --gdb means --gdb-batch.
        result = oshrun(2, "--gdb", *lifecycle("init ring last:raise=11 ring"), env=self.env)
        self.assertEqual(result.returncode, 128 + signal.SIGSEGV, result)
        self.assertRegex(result.stderr, r"PE 1: #\d+ .* in take .*lifecycle.c:\d+")
        self.assertIn(f"PE 1 on {HOST} was killed by signal 11", result.stderr)
        self.assertNotIn("PE 0: ", result.stderr)

    def test_a_good_job_prints_only_its_own_output(self):
        command = lifecycle("init last:hello finalize")
        result = oshrun(2, "--gdb-batch", "-l", *command, env=self.env)
        self.assertEqual(result.check().output, f"[1] PE 1 of 2 on {HOST}\n")

    def test_an_error_of_the_library_gets_a_backtrace(self):
        result = oshrun(1, "--gdb-batch", *lifecycle("ring"), env=self.env)
        self.assertEqual(result.returncode, 1, result)
        self.assertIn("called before shmem_init", result.stderr)
        self.assertRegex(result.stderr, r"PE 0: #\d+ .* in pass_round_a_ring ")

    def test_only_chosen_pes_are_traced_under_another_launcher(self):
        support.require(support.HYDRA)
        script = "cat; echo $PMI_RANK $(grep -c 'TracerPid:.0' /proc/$$/status)"
        options = ["--launcher", "hydra", "--gdb=1"]
        result = oshrun(2, *options, "sh", "-c", f"[ $PMI_RANK = 1 ] || {script}", env=self.env)
        self.assertCountEqual(result.check().stdout.splitlines(), ["0 1", "1 0"])

    def test_a_users_own_gdb_has_time_for_its_backtrace(self):
        commands = ["-ex", "run", "-ex", "shell sleep $((PMI_RANK * 3))", "-ex", "backtrace"]
        gdb = ["gdb", "-batch", *commands, "--args"]
        result = oshrun(2, *gdb, *lifecycle("init ring raise=11"), env=self.env)
        self.assertEqual(len(re.findall(r"#\d+ .* in main ", result.stdout)), 2, result)

    def test_refusals(self):
        for options, env, message in [
            (["--gdb=2"], {}, "--gdb names PE 2, but the last is 1"),
            (["--gdb=x"], {}, '--gdb takes PEs such as 3 or 0,4-5, not "x"'),
            (["--gdb"], {"PATH": "/nonexistent"}, "--gdb needs gdb, which is not in PATH"),
        ]:
            with self.subTest(message):
                result = oshrun(2, *options, "/bin/true", env=env)
                self.assertEqual((result.returncode, result.stderr.count(message)), (2, 1), result)


class OnATerminal(WithGdb):
    def start(self, *arguments):
        self.keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, self.keyboard)
        self.addCleanup(os.close, terminal)
        termios.tcsetwinsize(terminal, (50, 200))
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        streams["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        return LiveJob(*arguments, env=self.env, **streams)

    def see(self, pattern):
        return read_until(self.keyboard, lambda text: re.search(pattern, text[-1000:], re.DOTALL))

    def press(self, keys):
        os.write(self.keyboard, keys.encode())

    def test_one_pe_gets_the_terminal_and_its_interrupt_key(self):
        with self.start("-n", 2, "--gdb=1", *lifecycle("init last:hello spin")) as job:
            self.see(r"main \(argc=4.*\(gdb\) ")
            self.press("continue\n")
            self.see("PE 1 of 2")
            self.press("\x03")
            self.see(r"received signal SIGINT.*\(gdb\) ")
            self.press("print 100 + me\n")
            self.see(r"= 101.*\(gdb\) ")
            self.press("detach\nquit\n")
            self.see("the debugger has been left, so the job ends")
            self.assertEqual((job.finish(30).returncode, job.processes()), (1, []))

    def test_several_pes_get_panes_that_share_the_keys(self):
        support.require("tmux")
        with self.start("-n", 3, "--gdb=0,2", *lifecycle("init hello finalize")) as job:
            server = wait_until(lambda: list(self.folder.glob("oshrun-*/tmux")), "tmux starts")[0]

            def panes_at_main():
                listing = ["list-panes", "-F", "#{?#{C/r:main .argc},#T,}"]
                return support.run(["tmux", "-S", server, *listing]).stdout.split()

            self.see("Keys go to all PEs")
            wait_until(lambda: panes_at_main() == ["PE", "0", "PE", "2"], "both stop at main", 60)
            self.press("continue\r")
            # The output comes again once tmux has left the screen.
            self.see(r"\x1b\[\?1049l.*(PE \d of 3.*){3}")
            self.assertEqual(job.finish(30).returncode, 0)
            wait_until(lambda: not job.processes(), "no process is left")
            self.assertEqual(list(self.folder.glob("oshrun-*")), [])

    def test_under_another_launcher_a_pe_tells_how_to_attach(self):
        support.require(support.HYDRA)
        options = ["--launcher", "hydra", "--gdb=1"]
        with self.start("-n", 2, *options, *lifecycle("init finalize")) as job:
            self.see(f"PE 1 waits for gdb. On {HOST}, run:\r?\n")
            line = self.see("\n").strip()
            gdb = support.run(["sh", "-c", f"{line} -batch -ex continue"], env=self.env)
            self.assertRegex(gdb.stdout, r"main \(argc=3")
            self.assertEqual(job.finish(30).returncode, 0)


class TimeLimits(WithGdb):
    def hold_a_pe(self, env):
        """Stops PE 1 for several times the limit. Returns the job's output once it has gone on."""
        with LiveJob("-n", 2, *lifecycle("init ring pid spin"), env=env) as job:
            pids = job.pids(2)
            gdb = ["gdb", "-batch", "-nx", "-readnever", "-p", pids[1], "-ex", "shell sleep 7"]
            support.run(gdb, env=self.env).check()
            wait_until(lambda: state_of(pids[1]) != "t", "the PE goes on")
            with self.assertRaises(AssertionError):
                wait_until(lambda: job.process.poll() is not None, "the job ends", 2.5)
            job.process.terminate()
            return job.finish(30).stderr

    def test_the_hang_timeout_waits_for_a_stopped_pe(self):
        output = self.hold_a_pe({"SHMEM_HANG_TIMEOUT": 3})
        self.assertRegex(output, r"process \d+ is stopped in a debugger, so SHMEM_HANG_TIMEOUT")
        self.assertNotIn("waiting for", output)

    def test_the_fabrics_timeout_waits_for_a_stopped_pe(self):
        self.assertNotIn("twill:", self.hold_a_pe({**support.TCP, "SHMEM_OFI_TIMEOUT": 3}))

    def test_a_real_hang_under_a_debugger_still_ends(self):
        command = lifecycle("init last:sleep_ms=600000 ring")
        result = oshrun(2, "--gdb-batch=1", "--hang-timeout", 1, *command, env=self.env)
        self.assertEqual(result.returncode, 1, result)
        self.assertIn("blocked for longer than SHMEM_HANG_TIMEOUT", result.stderr)
