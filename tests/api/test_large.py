"""A selection of the API tests on 128 PEs, for `make check-large`."""

import support
from api_runs import ApiTestCase, command

SELECTION = (
    "Layout.*:Queries.Pes*:TypedAtomics.CompareAndSwap:TypedRma.SingleElements:Atomics.Every*:"
    "Transfers.ToEveryPeAndItself:Globals.Keep*:Signals.*:Locks.Exclude*:Ordering.AThird*:"
    "Progress.EveryPeFloods*:Model.*:CollectiveBarriers.AllPes:"
    "CollectiveExchanges.ShortOnEveryTeam:CollectiveReductions.AllPesGetTheSameBits"
)


class Large(ApiTestCase):
    def test_eight_pes_on_each_of_sixteen_hosts(self):
        source = support.SRCDIR / "tests/api/programs/one_session.c"
        env = {"LD_PRELOAD": support.compile_program(source, "-shared", "-fPIC", compiler="cc")}
        # The PEs share a few cores, which slows them as emulation does.
        self.run_on_hosts(128, 8, command("--emulated", select=SELECTION), env)
