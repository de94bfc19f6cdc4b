! The Fortran routines that are no plain counterparts of C's. The argument names a case.
program cases
  implicit none
  include 'mpp/shmem.fh'
  integer, external :: my_pe, num_pes, shmem_test_lock
  integer :: me, pes
  character(20) :: name
  ! The lock's neighbours show whether it takes more than its 4 bytes.
  integer :: before, lock, after, total
  common /shared/ before, lock, after, total

  call get_command_argument(1, name)
  call start_pes(0)
  me = my_pe()
  pes = num_pes()
  select case (name)
  case ('queries')
    call queries()
  case ('heap')
    call heap()
  case ('locks')
    call locks(300)
  case ('tickets')
    ! More than there are tickets.
    call locks(70000)
  case ('quad')
    call quad()
  case ('exit')
    open (10, file='last_words')
    write (10, '(a)') 'goodbye'
    call shmem_global_exit(7)
  case ('negative')
    call shmem_integer_put(total, total, -3, 0)
  case ('unheld')
    call shmem_clear_lock(lock)
  case ('twice')
    call shmem_set_lock(lock)
    call shmem_set_lock(lock)
  case ('abort')
    call shpalloc(0_8, 0, total, 1)
  end select
  call shmem_barrier_all()
  if (me == 0) print '(a)', 'done'

contains

  subroutine require(holds, what)
    logical :: holds
    character(*) :: what
    if (holds) return
    print *, 'PE', me, 'failed: ', what
    call shmem_global_exit(1)
  end subroutine

  subroutine queries()
    integer :: major, minor, theirs
    character(SHMEM_MAX_NAME_LEN) :: vendor
    character(3) :: short(2)
    double precision :: shmemx_wtime
    integer, save :: sync(SHMEM_SYNC_SIZE) = SHMEM_SYNC_VALUE
    pointer (address, theirs)

    call shmem_info_get_version(major, minor)
    call require(major == SHMEM_MAJOR_VERSION .and. minor == SHMEM_MINOR_VERSION, 'version')
    vendor = repeat('x', len(vendor))
    call shmem_info_get_name(vendor)
    call require(vendor == SHMEM_VENDOR_STRING, 'name')
    short = 'xxx'
    call shmem_info_get_name(short(1))
    call require(short(1) == 'Twi' .and. short(2) == 'xxx', 'a short name')
    call require(shmem_pe_accessible(pes - 1) .and. .not. shmem_pe_accessible(pes), 'PEs')
    call require(shmem_addr_accessible(total, 0), 'common')
    call require(.not. shmem_addr_accessible(major, 0), 'stack')
    call require(shmemx_wtime() > 0, 'clock')
    total = me
    call shmem_clear_cache_inv()
    call shmem_set_cache_inv()
    call shmem_udcflush()
    call shmem_clear_cache_line_inv(total)
    call shmem_set_cache_line_inv(total)
    call shmem_udcflush_line(total)
    call shmem_sync_all()
    address = shmem_ptr(total, pes - 1)
    call require(theirs == pes - 1, 'shmem_ptr')
    call shmem_sync(0, 0, pes, sync)
    call shmem_int4_set(total, -1, me)
    call shmem_fence()
    call shmem_int4_add(total, 3, me)
    call shmem_barrier_all()
    call require(theirs == 2, 'fence')
  end subroutine

  subroutine heap()
    integer :: block(*), other(*), code
    pointer (address, block), (other_address, other)

    call shpalloc(address, 0, code, 0)
    call require(code == -1, 'no length')
    call shpalloc(address, huge(1), code, 0)
    call require(code == -2, 'no room')
    call shpalloc(address, 100, code, 1)
    call shpalloc(other_address, 100, code, 1)
    call require(code == 0 .and. abs(other_address - address) >= 400, 'words')
    call shmem_put(block(100), me, 1, mod(me + 1, pes))
    call shpclmove(address, 1000, code, 1)
    call require(code == 1 .and. block(100) == mod(me + pes - 1, pes), 'moved')
    call shpclmove(address, 500, code, 1)
    call require(code == 0, 'shrunk')
    call shpclmove(address, huge(1), code, 0)
    call require(code == -2 .and. block(100) == mod(me + pes - 1, pes), 'no room to grow')
    call shpdeallc(loc(total), code, 0)
    call require(code == -3, 'not in the heap')
    call shpdeallc(address + 4, code, 0)
    call require(code == -5, 'inside')
    call shpdeallc(address, code, 1)
    call require(code == 0, 'freed')
    call shpdeallc(address, code, 0)
    call require(code == -4, 'freed twice')
  end subroutine

  subroutine locks(turns)
    integer :: turns, turn, seen

    before = -1
    after = -1
    if (me == 0) call require(shmem_test_lock(lock) == 0, 'a free lock')
    call shmem_barrier_all()
    call require(shmem_test_lock(lock) == 1, 'a held lock')
    call shmem_barrier_all()
    if (me == 0) call shmem_clear_lock(lock)
    do turn = 1, turns
      if (mod(turn, 3) /= 0) then
        call shmem_set_lock(lock)
      else if (shmem_test_lock(lock) /= 0) then
        call shmem_set_lock(lock)
      end if
      call shmem_integer_get(seen, total, 1, 0)
      call shmem_integer_put(total, seen + 1, 1, 0)
      call shmem_clear_lock(lock)
    end do
    call shmem_barrier_all()
    call require(me /= 0 .or. total == turns * pes, 'exclusion')
    call require(before == -1 .and. after == -1, 'neighbours')
  end subroutine

  ! On the odd PEs, in place, with bits that long double lacks.
  subroutine quad()
    real(16), save :: x, work(SHMEM_REDUCE_MIN_WRKDATA_SIZE)
    integer, save :: sync(SHMEM_SYNC_SIZE) = SHMEM_SYNC_VALUE

    if (mod(me, 2) == 0) return
    x = 1 + 2.0_16**(-100)
    call shmem_barrier(1, 1, pes / 2, sync)
    call shmem_real16_sum_to_all(x, x, 1, 1, 1, pes / 2, work, sync)
    call require(x == (pes / 2) * (1 + 2.0_16**(-100)), 'precision')
  end subroutine
end program
