! As neighbours.c, with no lock. -DFIXED follows the advice.
module data
  type Counters
    integer(8) :: hits = 0
#ifdef FIXED
    character(64) :: pad
#endif
    integer(8) :: misses = 0
  end type
  type Shard
    integer(8) :: count = 0
#ifdef FIXED
    character(64) :: pad
#endif
  end type
  type World
    type(Counters) :: both
    character(256) :: first_gap
    type(Shard) :: shards(2)
    character(256) :: second_gap
#ifdef FIXED
    integer(8) :: totals(8, 2)
#else
    integer(8) :: totals(1, 2)
#endif
  end type
end module

program neighbours
  use data
  use omp_lib
  type(World), save :: w
  integer :: own

  print *, 'ready'
  flush(6)
  !$omp parallel num_threads(2) private(own)
  own = omp_get_thread_num() + 1
  do
    if (own == 1) then
      !$omp atomic
      w%both%hits = w%both%hits + 1
    else
      !$omp atomic
      w%both%misses = w%both%misses + 2
    end if
    !$omp atomic
    w%shards(own)%count = w%shards(own)%count + 1
    !$omp atomic
    w%totals(1, own) = w%totals(1, own) + 1
    !$omp atomic
    w%totals(1, own) = w%totals(1, own) + 2
  end do
  !$omp end parallel
end program
