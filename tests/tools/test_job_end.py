"""However an OpenSHMEM job under oshrun ends, it ends soon, says why and leaves nothing behind."""

import os
import re
import signal
import socket
import unittest

import support
from live_job import LiveJob

HOST = socket.gethostname()


def lifecycle(steps):
    return [support.compile_program("lifecycle.c"), *steps.split()]


class Endings(unittest.TestCase):
    def end(self, command, pes=3, env=None):
        with LiveJob("-n", pes, *command, env=env) as job:
            result = job.finish(30)
            self.assertEqual(job.processes(), [])
        return result

    def test_a_death_is_named_and_keeps_its_signal(self):
        for path, env in [("shared memory", None), ("tcp", support.TCP)]:
            for number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGTERM, signal.SIGKILL):
                with self.subTest(path=path, signal=number.name):
                    with LiveJob("-n", 2, *lifecycle("init ring pid spin"), env=env) as job:
                        os.kill(job.pids(2)[1], number)
                        result = job.finish()
                        self.assertEqual((result.returncode, job.processes()), (128 + number, []))
                    self.assertIn(f"PE 1 on {HOST} was killed by signal {number:d}", result.stderr)

    def test_a_death_during_wiring_is_not_blamed_on_the_caller(self):
        result = self.end([support.compile_program("dies_in_wiring.c")], pes=2)
        self.assertEqual(result.returncode, 128 + signal.SIGKILL, result)
        self.assertIn(f"PE 0 on {HOST} was killed by signal 9", result.stderr)

    def test_an_exit_without_finalize_is_named(self):
        for leave, status in [("_exit=0", 1), ("_exit=4", 4), ("exit=4", 4), ("exit=0", 1)]:
            with self.subTest(leave):
                result = self.end(lifecycle(f"init ring last:{leave} ring finalize"))
                self.assertEqual(result.returncode, status, result)
                self.assertRegex(result.stderr, "PE 2[ ,].*without calling shmem_finalize")

    def test_a_script_cannot_hide_a_crash(self):
        command = lifecycle("init ring last:raise=11 sleep_ms=60000")
        result = self.end(["sh", "-c", '"$@"; true', "sh", *command])
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"PE 2 on {HOST} exited without calling shmem_finalize", result.stderr)

    def test_a_pe_that_never_joins_is_named(self):
        script = '[ $PMI_RANK = 1 ] || exec "$@"'
        result = self.end(["sh", "-c", script, "sh", *lifecycle("init finalize")])
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"PE 1 on {HOST} exited without calling shmem_init", result.stderr)

    def test_all_may_exit_without_finalize(self):
        self.assertEqual(self.end(lifecycle("init ring")).check().output, "")

    def test_a_failure_after_finalize_lets_the_others_finish(self):
        result = self.end(lifecycle("init finalize last:exit=3 sleep_ms=1500 hello"))
        self.assertEqual((result.returncode, result.stdout.count("of 3")), (3, 2))

    def test_global_exit(self):
        for status, expected in [(0, 0), (7, 7), (-1, 255)]:
            with self.subTest(status):
                steps = f"init hello ring last:global_exit={status} first:sleep_ms=60000 ring"
                result = self.end(lifecycle(steps))
                self.assertEqual((result.returncode, result.stdout.count("of 3")), (expected, 3))
                self.assertIn("last words", result.stdout)
                self.assertEqual(result.stderr == "", status == 0, result)

    def test_a_script_may_run_one_program_after_another(self):
        command = lifecycle("init ring hello finalize")
        result = self.end(["sh", "-c", '"$@" && "$@"', "sh", *command]).check()
        self.assertEqual(result.stdout.count("of 3"), 6)


# Run on a private host, whose processes, sockets, /dev/shm and System V IPC are the test's alone.
LEFTOVERS = """
for i in $(seq 500); do pgrep 'lifecyc|oshrun' >/dev/null || break; sleep 0.01; done
pgrep -a 'lifecyc|oshrun'
find /dev/shm "$TMPDIR" -mindepth 1
tail -qn +2 /proc/net/unix /proc/sysvipc/*
"""

CYCLES = """
for i in $(seq 500); do oshrun -n $((i % 3 + 1)) "$@" || echo "cycle $i: status $?"; done
"""

KILLS = """
RANDOM=1
for i in $(seq 100); do
  oshrun -n 2 "$@" 2>/run/errors &
  victim=$!
  sleep "0.0$((RANDOM % 2))$((RANDOM % 10))"
  if ((i % 2)); then
    victim=
    until [[ $victim ]]; do read -r victim _ <"/proc/$!/task/$!/children"; done
  fi
  kill -KILL "$victim"
  wait $! 2>/dev/null
  [[ $? == 137 ]] || echo "kill $i: wrong status: $(cat /run/errors)"
  ((i % 2 == 0)) || grep -q 'PE 0 on node1 was killed' /run/errors || echo "kill $i: no message"
done
"""


class Leftovers(unittest.TestCase):
    def check(self, script, steps):
        support.require("pgrep")
        script = f"export TMPDIR=/run/work; mkdir $TMPDIR; cd $TMPDIR\n{script}{LEFTOVERS}"
        result = support.on_hosts(1, ["bash", "-c", script, "bash", *lifecycle(steps)], timeout=300)
        self.assertEqual(result.check().output, "")

    def test_500_starts_and_stops(self):
        self.check(CYCLES, "init ring finalize")

    def test_100_kills_at_random_moments(self):
        self.check(KILLS, "init spin")


class Requests(unittest.TestCase):
    def most_requests(self, pes, steps):
        support.require("strace")
        script = 'exec strace -o "trace$PMI_RANK" -e trace=sendto "$@"'
        support.oshrun(pes, "sh", "-c", script, "sh", *lifecycle(steps)).check()
        traces = [(support.scratch() / f"trace{pe}").read_text() for pe in range(pes)]
        return max(len(re.findall('"cmd=(?!shmem_)', trace)) for trace in traces)

    def test_do_not_grow_with_the_job_or_with_repeated_init(self):
        self.assertEqual(self.most_requests(7, "init finalize"), 10)
        self.assertEqual(self.most_requests(24, "init finalize init finalize"), 10)
