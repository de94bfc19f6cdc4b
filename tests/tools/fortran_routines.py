"""Writes a Fortran program that calls every typed and sized routine of OpenSHMEM 1.4.

The names and sizes here come from the standard, not from the library's tables.
"""

INT = {"int4": "integer(4)", "int8": "integer(8)"}
REAL = {"real4": "real(4)", "real8": "real(8)"}
WORD_SIZES = {"4": "integer(4)", "8": "integer(8)", "32": "integer(4)", "64": "integer(8)"}
TRANSFERS = {
    **{f"{{}}{size}": kind for size, kind in WORD_SIZES.items()},
    "{}128": "complex(8)",
    "{}mem": "integer(1)",
    "character_{}": "integer(1)",
    "complex_{}": "complex",
    "double_{}": "double precision",
    "integer_{}": "integer",
    "logical_{}": "integer",
    "real_{}": "real",
}
FOLDS = {
    "sum": "want + x", "prod": "want * x", "max": "max(want, x)", "min": "min(want, x)",
    "and": "iand(want, x)", "or": "ior(want, x)", "xor": "ieor(want, x)",
}
ARITHMETIC = ["sum", "prod"]
ORDERED = [*ARITHMETIC, "max", "min"]
REDUCTIONS = [
    ({**INT, "int2": "integer(2)"}, FOLDS),
    ({**REAL, "real16": "real(16)"}, ORDERED),
    ({"comp4": "complex(4)", "comp8": "complex(8)"}, ARITHMETIC),
]
EVERYONE = "0, 0, pes"


def transfers():
    """Element i of PE p's `source` is 10 p + i. What must stay untouched is 0."""
    for pattern, kind in TRANSFERS.items():
        for verb, origin in [("put", "left"), ("get", "right")]:
            values = f"10 * {origin} + [1, 2, 3]"
            for name in (pattern.format(verb), pattern.format(verb) + "_nbi"):
                yield name, kind, f"call shmem_{name}(dest, source, 3, right)", values
            name = pattern.format("i" + verb)
            values = f"[10 * {origin} + 1, 0, 10 * {origin} + 4]"
            yield name, kind, f"call shmem_{name}(dest, source, 2, 3, 2, right)", values


def atomics():
    """Each sets dest(1) of the right neighbour to 5 first, and keeps its result in dest(2)."""
    for prefix, kind in {**INT, **REAL}.items():
        steps = {"fetch": ("", 5), "set": ("seven, ", 7), "swap": ("seven, ", 7)}
        if prefix in INT:
            steps.update(add=("seven, ", 12), fadd=("seven, ", 12), inc=("", 6), finc=("", 6))
            steps.update(cswap=("five, seven, ", 7))
        for verb, (operands, after) in steps.items():
            fetches = verb not in ("set", "add", "inc")
            name = f"{prefix}_{verb}"
            code = f"""
                {f"{kind}, external :: shmem_{name}" if fetches else ""}
                {kind}, parameter :: five = 5, seven = 7
                call shmem_{prefix}_set(dest(1), five, right)
                call shmem_quiet()
                {"dest(2) =" if fetches else "call"} shmem_{name}(dest(1), {operands}right)"""
            yield name, kind, code, f"[{after}, {5 * fetches}]"
    code = "integer, external :: shmem_swap\n dest(2) = shmem_swap(dest(1), 7, right) + 1"
    yield "swap", "integer", code, "[7, 1]"


def waits():
    for prefix, kind in {"int4_": "integer(4)", "int8_": "integer(8)", "": "integer"}.items():
        for verb, condition in [("wait", "zero"), ("wait_until", "SHMEM_CMP_GT, zero")]:
            code = f"""
                {kind}, parameter :: zero = 0, seven = 7
                call shmem_{prefix or "int4_"}set(dest(1), seven, right)
                call shmem_{prefix}{verb}(dest(1), {condition})
                dest(2) = dest(1)"""
            yield prefix + verb, kind, code, "[7, 7]"


def collectives():
    for size, kind in WORD_SIZES.items():
        cases = {
            "broadcast": ("2, 1", "merge([0, 0], [11, 12], me == 1)"),
            "collect": ("me + 1", "[((10 * p + i, i = 1, p + 1), p = 0, pes - 1)]"),
            "fcollect": ("2", "[((10 * p + i, i = 1, 2), p = 0, pes - 1)]"),
            "alltoall": ("1", "[(10 * p + me + 1, p = 0, pes - 1)]"),
            "alltoalls": ("3, 2, 1", "[(10 * p + 2 * me + 1, 0, 0, p = 0, pes - 1)]"),
        }
        for verb, (arguments, values) in cases.items():
            code = f"call shmem_{verb}{size}(dest, source, {arguments}, {EVERYONE}, sync)"
            yield verb + size, kind, code, values


def reductions():
    for kinds, folds in REDUCTIONS:
        for prefix, kind in kinds.items():
            for fold in folds:
                name = f"{prefix}_{fold}_to_all"
                code = f"""
                    {kind} :: want(2), x(2)
                    call shmem_{name}(dest, source, 2, {EVERYONE}, work, sync)
                    want = [1, 2]
                    do p = 1, pes - 1
                      x = 10 * p + [1, 2]
                      want = {FOLDS[fold]}
                    end do
                    dest(1:2) = dest(1:2) - want + [1, 2]"""
                yield name, kind, code, "[1, 2]"


CASES = [*transfers(), *atomics(), *waits(), *collectives(), *reductions()]


def program():
    """For 3 PEs. PE 0 prints the name of each routine that has passed."""
    blocks = [
        f"""
        block
          {kind}, save :: dest(12), source(12), work(SHMEM_REDUCE_MIN_WRKDATA_SIZE)
          dest = 0
          source = 10 * me + [(i, i = 1, 12)]
          call shmem_barrier_all()
          block
            {code}
          end block
          call shmem_barrier_all()
          call check('{name}', real(dest, 8), {values})
        end block"""
        for name, kind, code, values in CASES
    ]
    return f"""
        program routines
          implicit none
          include 'shmem.fh'
          integer :: shmem_my_pe, shmem_n_pes, me, pes, left, right, i, p
          integer, save :: sync(SHMEM_SYNC_SIZE) = SHMEM_SYNC_VALUE
          call shmem_init()
          me = shmem_my_pe()
          pes = shmem_n_pes()
          left = mod(me + pes - 1, pes)
          right = mod(me + 1, pes)
          {"".join(blocks)}
          call shmem_finalize()
        contains
          subroutine check(name, found, wanted)
            character(*) :: name
            real(8) :: found(:)
            integer :: wanted(:)
            if (any(found(:size(wanted)) /= wanted) .or. any(found(size(wanted) + 1:) /= 0)) then
              print *, name, ' gave', found, ' on PE', me, ' and not', wanted
              call shmem_global_exit(1)
            end if
            if (me == 0) print '(a)', name
          end subroutine
        end program
    """
