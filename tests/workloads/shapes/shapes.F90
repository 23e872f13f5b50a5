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
end module

program main
end program
