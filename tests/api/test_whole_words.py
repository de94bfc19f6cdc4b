"""Nothing that is polled is seen half written, wherever TCP ends its segments."""

import support
from api_runs import TCP, ApiTestCase, command, libfabric2_folder, with_libfabric2

PROGRAMS = support.SRCDIR / "tests/api/programs"
SELECTION = (
    "Layout.*:TypedWaits.Block*:Signals.*:Locks.*:Ordering.*:Progress.*:Model.*:Atomics.*:"
    "CollectiveBarriers.AllPes:CollectiveExchanges.ShortOnEveryTeam:CollectiveReductions.Back*"
)
# RxM then promises no order, so Twill treats it as it does EFA.
UNORDERED = {"FI_OFI_RXM_NUM_MSG_EPS": "2"}


def splitting(pe_command, *settings):
    shim = support.compile_program(PROGRAMS / "split_sends.c", "-shared", "-fPIC", compiler="cc")
    return ["env", f"LD_PRELOAD={shim}", *settings, *pe_command]


class CutInsideTheFlag(ApiTestCase):
    def test_every_way_to_poll_sees_all_of_it(self):
        program = support.compile_program(PROGRAMS / "whole_words.c")
        for name, settings in {
            "system libfabric": [],
            "libfabric 2": [f"LD_LIBRARY_PATH={libfabric2_folder()}"],
            "unbatched": ["SHMEM_BATCH=0"],
            "unordered": [f"{name}={value}" for name, value in UNORDERED.items()],
            "a thread in the provider": ["FI_OFI_RXM_DATA_AUTO_PROGRESS=1"],
        }.items():
            with self.subTest(name):
                pe_command = splitting([program], "SPLIT_IN=0x1122334455667788", *settings)
                result = support.oshrun(2, *pe_command, env=support.TCP)
                self.assertEqual(result.check().output, "done\n" * 2)


class CutAnywhere(ApiTestCase):
    def test_system_libfabric(self):
        self.run_here(2, splitting(command(TCP, select=SELECTION)), support.TCP)

    def test_libfabric2(self):
        self.run_here(2, splitting(with_libfabric2(command(TCP, select=SELECTION))), support.TCP)

    def test_unordered(self):
        self.run_here(2, splitting(command(TCP, select=SELECTION)), {**support.TCP, **UNORDERED})
