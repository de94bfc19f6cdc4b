"""SHMEM_TRACE: tracks, clocks, arrows and bounded memory."""

import collections
import unittest

import support
from observed import PATHS, Job, build, place, workload

ON = {"SHMEM_TRACE": 1}


def events(job, phase):
    return [each for each in job.load("twill.trace.json")["traceEvents"] if each["ph"] == phase]


class Trace(unittest.TestCase):
    def assert_arrows(self, job, pes):
        """Each lies in a signal and in the next PE's wait, and points forward in time."""
        calls = events(job, "X")

        def slices_at(end):
            return [each["name"] for each in calls if each["tid"] == end["tid"]
                    and each["ts"] <= end["ts"] <= each["ts"] + each["dur"]]

        arrows = list(zip(events(job, "s"), events(job, "f")))
        self.assertEqual(len(arrows), 5 * pes, job.result)
        self.assertEqual(len({head["ts"] for _, head in arrows}), 5 * pes)
        for tail, head in arrows:
            self.assertEqual(slices_at(tail), ["shmem_putmem_signal"])
            self.assertEqual(slices_at(head), ["shmem_signal_wait_until", "signal seen"])
            self.assertEqual((tail["id"], tail["pid"] % pes + 1), (head["id"], head["pid"]))
            self.assertLess(tail["ts"], head["ts"])

    def test_each_thread_has_a_track_with_its_calls(self):
        job = workload("threads", env=ON)
        self.assertEqual(job.files(), ["twill.trace.json"])
        puts = [each for each in events(job, "X") if each["name"] == "shmem_putmem"]
        self.assertEqual(list(collections.Counter(put["tid"] for put in puts).values()), [10] * 4)
        self.assertEqual(puts[0]["args"],
                         {"site": place("workload.c", "put"), "pe": 1, "bytes": 3000})
        names = [each["args"].get("name", "").split(" on ")[0] for each in events(job, "M")]
        self.assertEqual(sorted(names), ["", "PE 0", "PE 1", *["thread 0"] * 2, *["thread 1"] * 2])

    def test_arrows_lead_from_signals_to_their_waits(self):
        for path, env in PATHS.items():
            with self.subTest(path):
                self.assert_arrows(workload("signals", pes=3, env={**ON, **env}), 3)

    def test_clocks_that_are_hours_apart_are_aligned(self):
        support.require("unshare")
        if support.run(["unshare", "--time", "true"]).returncode != 0:
            support.skip("a clock of its own needs root and time namespaces")
        script = 'exec unshare --uts --time --fork --monotonic $((PMI_RANK * 7200)) sh -c \'' \
                 'hostname host$PMI_RANK; exec "$@"\' sh "$@"'
        command = ["sh", "-c", script, "sh", build("workload.c", "-O2"), "signals"]
        calls = events(Job(3, *command, env={**ON, **support.TCP}), "X")
        barriers = [each for each in calls if each["name"] == "shmem_barrier_all"]
        self.assertEqual(len(barriers), 3)
        last_start = max(each["ts"] for each in barriers)
        first_end = min(each["ts"] + each["dur"] for each in barriers)
        self.assertLess(last_start - first_end, 100_000)

    def test_dropped_events_are_owned_up_to(self):
        job = workload("transfers", env={**ON, "SHMEM_TRACE_SIZE": 100 * 48})
        self.assertIn("The earliest 1,822 events were dropped", job.result.check().stderr)
        self.assertEqual([each["name"] for each in events(job, "i")],
                         ["911 earlier events were dropped"] * 2)
        calls = events(job, "X")
        self.assertEqual((len(calls), calls[-1]["name"]), (200, "shmem_barrier_all"))
