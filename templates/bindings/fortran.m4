# NAME.f90: a Fortran 2008 module of interfaces to the kernels.

DEFINE(«BANNER», 3, «TEXT(«
! $1: written by einsmith $3 from $2.
! To change it, edit the table of the library LIBRARY_NAME and run einsmith again.
»)»)

# FORTRAN_TYPE(dtype): Fortran has no unsigned or 16-bit float types, so those go as their bits.
DEFINE(«FORTRAN_TYPE», 1, «m4_indir(«ftype $1»)»)
m4_define(«ftype bool», «logical(c_bool)»)
EACH(«BITS», «8, 16, 32, 64», «
    m4_define(«ftype i»BITS, «integer(c_int»BITS«_t)»)
    m4_define(«ftype u»BITS, «integer(c_int»BITS«_t)»)»)
m4_define(«ftype f16», «integer(c_int16_t)»)       m4_define(«ftype bf16», «integer(c_int16_t)»)
m4_define(«ftype f32», «real(c_float)»)            m4_define(«ftype f64», «real(c_double)»)
m4_define(«ftype c64», «complex(c_float_complex)») m4_define(«ftype c128», «complex(c_double_complex)»)

# BEGIN_MODULE(pointers), EXPORT(name) for each, SIZE_CONSTANT(name, value) for a named size or an arena,
# STATUSES if a caller must tell them apart, CONTEXT_TYPE if there are contexts, INTERFACES, the
# procedures, END_MODULE.
DEFINE(«BEGIN_MODULE», 1, «TEXT(«
!
! Shapes are in Fortran's order, the reverse of the table's: the table's a[m,k] is a(k, m) here,
! in the same memory. No input may overlap the output. Sizes go by value, as integer(c_size_t).
! So do strides, which count elements. An operand with strides is a flat array.
module LIBRARY_NAME
    use, intrinsic :: iso_c_binding, only: c_bool, c_int8_t, c_int16_t, c_int32_t, c_int64_t, &
        c_float, c_double, c_float_complex, c_double_complex, c_size_t
WHEN($1, «
    use, intrinsic :: iso_c_binding, only: es_ptr => c_ptr, es_null_ptr => c_null_ptr, &
        es_funptr => c_funptr, es_null_funptr => c_null_funptr
»)
    implicit none
    private

»)»)
DEFINE(«EXPORT», 1, «LINE(«    public :: $1»)»)
DEFINE(«SIZE_CONSTANT», 2, «LINE(«    integer(c_size_t), parameter, public :: $1 = $2_c_size_t»)»)
m4_define(«STATUSES», «TEXT(«

    ! What a kernel returns, as in einsmith.h.
    integer(c_int32_t), parameter, public :: ES_OK = 0, ES_ERROR_INDEX = 7, ES_ERROR_MEMORY = 8, &
        ES_ERROR_SINGULAR = 9, ES_ERROR_REQUIRE = 10
»)»)
m4_define(«CONTEXT_TYPE», «TEXT(«

    ! Set arena to c_loc of an array. No kernel reads the last three yet.
    type, bind(c), public :: es_context
        type(es_ptr) :: arena = es_null_ptr
        integer(c_size_t) :: arena_bytes = 0
        type(es_funptr) :: parallel_for = es_null_funptr
        type(es_ptr) :: pool = es_null_ptr
        integer(c_size_t) :: threads = 0
    end type es_context
»)»)
m4_define(«INTERFACES», «BLANK LINE(«    interface»)»)
m4_define(«END_MODULE», «TEXT(«

    end interface
end module LIBRARY_NAME
»)»)

# A list goes as PIECE(items) for each line that it takes. _CONTINUED(pieces) joins those lines.
DEFINE(«PIECE», 1, ««$1»»)
m4_define(«_CONTINUED», «$1«»m4_ifelse($#, 1, , «, &
                _CONTINUED(m4_shift($@))»)»)

# NUMBER(n, wide): a literal. FOLLOWS(argument, offset, its size as a NUMBER): a linked extent.
DEFINE(«NUMBER», 2, «$1«»IF($2, _c_size_t)»)
DEFINE(«FOLLOWS», 3, «$1«»m4_ifelse($2, 0, , m4_substr($2, 0, 1), -, « - $3», « + $3»)»)

m4_define(«ANY_EXTENT», «*»)

# REMARK(line) for each of the formula, PROCEDURE(name, status, arguments), SIZE(name) for each,
# OPERAND for each, END_PROCEDURE(name, status). With a status, it is a function.
DEFINE(«REMARK», 1, «LINE(«        ! $1»)»)
DEFINE(«PROCEDURE», 3, «TEXT(«
        IF($2, «integer(c_int32_t) function», «pure subroutine») $1( &
                _CONTINUED($3)) &
                bind(c, name="$1")
            import
            implicit none
»)»)
# OF_SIZES(name, arguments, is a look-up) begins one that takes just sizes, and gives a function or a
# number of bytes. CONTEXT(name) is an argument.
DEFINE(«OF_SIZES», 3, «TEXT(«
        pure IF($3, «type(es_funptr)», «integer(c_size_t)») function $1( &
                _CONTINUED($2)) &
                bind(c, name="$1")
            import
            implicit none
»)»)
DEFINE(«CONTEXT», 1, «LINE(«            type(es_context), intent(in) :: $1»)»)
DEFINE(«SIZE», 1, «LINE(«            integer(c_size_t), value, intent(in) :: $1»)»)
# OPERAND(name, dtype, intent or "value", extents)
DEFINE(«OPERAND», 4, «TEXT(«
            FORTRAN_TYPE($2), m4_ifelse($3, value, «value, intent(in)», «intent($3)») :: $1«»m4_ifelse(«$4», , , «(_CONTINUED($4))»)«»_BITS_OF($2)
»)»)
m4_define(«_BITS_OF», «m4_ifelse(m4_regexp($1, «^u\|f16$»), -1, , « ! the bits of $1»)»)
DEFINE(«END_PROCEDURE», 2, «LINE(«        end IF($2, function, subroutine) $1»)»)
