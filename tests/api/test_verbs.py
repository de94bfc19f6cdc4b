"""A selection of the API tests on the verbs provider, in a guest with a Soft-RoCE device."""

import re
import shlex
import unittest

import support
from api_runs import SECONDS, VERBS, ApiTestCase, command, libfabric2_folder, with_libfabric2

# The guest is emulated, so these leave out the tests that are long but take no path of their own.
POINT_TO_POINT = (
    "Layout.*:TypedAtomics.CompareAndSwap:TypedRma.SingleElements:Transfers.*:LocalBuffers.*:"
    "Globals.*:Atomics.*:Signals.*:Locks.*:Ordering.*:Progress.*:Batching.Packs*:Model.*:"
    "CollectiveExchanges.*:CollectiveReductions.AllPes*:CollectiveSources.InPrivate*:"
    "Heap.*:Contexts.*:Threads.*"
    "-*.EveryLength*:Transfers.SizesAround*:Transfers.MoreOutstanding*"
)
ORDERING = "Layout.*:Ordering.A*:Signals.Arrive*:Model.*:Batching.Packs*"
COLLECTIVES = (
    "Layout.*:CollectiveBarriers.AllPes:CollectiveExchanges.ShortOnEveryTeam:"
    "CollectiveReductions.AllPesGetTheSameBits"
)
GUEST = (VERBS, "--emulated")
COUNTERS = "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/{sent,rcvd}_pkts"


def counting_packets(launch):
    """A shell command that starts a job, and prints the device's counters before and after."""
    job = shlex.join(str(word) for word in launch)
    return f"before=$({COUNTERS}); {job}; echo verbs job: status $? packets $before $({COUNTERS})"


class VerbsTestCase(ApiTestCase):
    def assert_jobs_passed(self, jobs, result):
        """Each job is a number of PEs and their command, run by counting_packets."""
        parts = re.split(r"verbs job: status (\d+) packets (\d+ \d+ \d+ \d+)\n", result.output)
        self.assertEqual(len(parts), 3 * len(jobs) + 1, result)
        for index, (pes, pe_command) in enumerate(jobs):
            output, status, packets = parts[3 * index:3 * index + 3]
            words = [str(word) for word in pe_command]
            self.assert_passed(pes, pe_command, support.Result(words, int(status), output, ""))
            sent_before, received_before, sent, received = map(int, packets.split())
            self.assertGreater(sent, sent_before + 100)
            self.assertGreater(received, received_before + 100)


class Verbs(VerbsTestCase):
    def run_in_one_guest(self, *jobs):
        support.require(support.HYDRA)
        script = "\n".join(counting_packets([support.HYDRA, "-n", pes, *job]) for pes, job in jobs)
        result = support.in_guest(["bash", "-c", script], support.VERBS, timeout=SECONDS)
        self.assert_jobs_passed(jobs, result)

    def test_system_libfabric(self):
        self.run_in_one_guest(
            (2, command(*GUEST, "--thread-multiple", select=POINT_TO_POINT)),
            (3, ["env", "SHMEM_BATCH=0", *command(*GUEST, select=ORDERING)]),
            (5, command(*GUEST, select=COLLECTIVES)),
        )

    def test_libfabric2(self):
        select = f"{ORDERING}:{COLLECTIVES}:LocalBuffers.*:Globals.*:Transfers.Larger*:Atomics.*"
        self.run_in_one_guest((2, with_libfabric2(command(*GUEST, select=select))))


class Closing(unittest.TestCase):
    """RxM uses a connection after freeing it, if a message is unread as the endpoint closes."""

    def assert_jobs_end_well(self, *settings):
        program = support.compile_program(support.SRCDIR / "tests/api/programs/lifecycle.c")
        jobs = [(2, "ends_amid_traffic"), (3, "ends_amid_traffic"), (2, "finalize_in_exit_handler")]
        # The first step and FI_VERBS_IFACE spare libfabric seconds of scanning.
        steps = ["mount --bind /dev/null /proc/kallsyms"]
        for pes, way in jobs:
            pe_command = ["env", *settings, str(program), way]
            steps.append(shlex.join(["oshrun", "-n", str(pes), *pe_command]))
        env = {
            **support.VERBS,
            "FI_VERBS_IFACE": "roce0",
            "SHMEM_SYMMETRIC_SIZE": "4M",
            "FI_OFI_RXM_MSG_RX_SIZE": "8",  # Every fourth message draws a credit.
            "MALLOC_PERTURB_": "165",  # Freed memory is overwritten.
        }
        # It rides along, to spare the boot of another guest.
        several = ["oshrun", "-n", "2", "env", "FI_OFI_RXM_NUM_MSG_EPS=2", *settings, str(program)]
        steps.append("! " + shlex.join([*several, "nested"]))
        result = support.in_guest(["bash", "-c", " && ".join(steps)], env)
        ended_well, _, refusal = result.check().output.partition("twill: ")
        self.assertEqual(ended_well, "done\n" * sum(pes for pes, _ in jobs))
        self.assertIn("shmem_init: FI_OFI_RXM_NUM_MSG_EPS is 2, but verbs", refusal)

    def test_system_libfabric(self):
        self.assert_jobs_end_well()

    def test_libfabric2(self):
        self.assert_jobs_end_well(f"LD_LIBRARY_PATH={libfabric2_folder()}")
