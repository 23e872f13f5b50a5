/* Fortran access shapes; shapes.c tells how to read the comments. */
module shapes
  implicit none
  type atom
    real(8) :: x, charge
    integer :: element
  end type
  type cell
    integer :: steps
    real(8), allocatable :: heat(:,:)
    type(atom), allocatable :: atoms(:)
    real(4) :: corners(3, 0:1)
    integer :: last
  end type
  real(8), allocatable :: pressure(:,:)
contains

/* real(kind=8): via pressure; ? array descriptor: *; ? integer(kind=8): */
  real(8) function shape_module_array(i, j)
    integer(8) :: i, j
    shape_module_array = pressure(i, j)
  end function

/* real(kind=8): via struct cell.heat; ? struct cell: heat.*; ? integer(kind=8): */
  real(8) function shape_component(c, i)
    type(cell) :: c
    integer(8) :: i
    shape_component = c%heat(i, 2)
  end function

/* struct atom: charge via struct cell.atoms; ? struct cell: atoms.*; ? integer(kind=8): */
  real(8) function shape_derived_elements(c, i)
    type(cell) :: c
    integer(8) :: i
    shape_derived_elements = c%atoms(i)%charge
  end function

/* struct atom: element @atoms; ? array descriptor: *; ? integer(kind=8): */
  integer function shape_assumed_shape(atoms, i)
    type(atom) :: atoms(:)
    integer(8) :: i
    shape_assumed_shape = atoms(i)%element
  end function

/* struct cell: last */
  integer function shape_after_fixed_array(c)
    type(cell) :: c
    shape_after_fixed_array = c%last
  end function

/* struct atom: charge; ? struct atom: *; integer(kind=4): ; real(kind=8): ;
 * ? array descriptor: *; ? integer(kind=8): */
  real(8) function shape_own_arrays(n)
    integer, value :: n
    integer :: i
    type(atom), allocatable :: atoms(:)
    integer, allocatable :: picks(:)
    real(8), allocatable :: weights(:)
    allocate(atoms(n), picks(n), weights(n))
    do i = 1, n
      atoms(i)%charge = i
      picks(i) = n + 1 - i
      weights(i) = 1d0 / i
    end do
    shape_own_arrays = 0
    do i = 1, n
      shape_own_arrays = shape_own_arrays + atoms(picks(i))%charge * weights(i)
    end do
  end function

! The rows of `grid` are as far apart as the atoms are.
/* ? struct atom: x @atoms; ? real(kind=8): ; ? integer(kind=4): ; ? array descriptor: *;
 * ? integer(kind=8): */
  real(8) function shape_arrays_alike(n)
    integer, value :: n
    integer :: i
    type(atom), allocatable :: atoms(:)
    real(8), allocatable :: grid(:,:)
    allocate(atoms(n), grid(3, n))
    do i = 1, n
      atoms(i)%x = i
      grid(2, i) = n - i
    end do
    shape_arrays_alike = atoms(n / 2)%x * grid(2, n / 3)
  end function
end module

program main
end program
