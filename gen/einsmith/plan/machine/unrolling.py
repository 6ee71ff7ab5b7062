"""The thresholds of unrolled factorisations, which are the same on every CPU."""

UNROLLED_MATRIX_COLUMNS = 40
UNROLLED_MATRIX_FACTOR = 48  # the values and stores of all its jobs, over the target's unroll_limit
SCALAR_MATRIX_ELEMENTS = 49  # up to which scalars are tried, with their factors in registers
LEAST_SHUFFLE_PORTS = 0.5  # for the lines of the matrix to be vectors, which are transposed
FACTOR_SPARE_REGISTERS = 3  # beside a panel of lines and the pivot's line
UNROLLED_LU_REGISTER_SHARE = 1.5  # that the columns fill, past which a loop updates them in memory
STRIP_REGISTER_SHARE = 1.0  # that a strip of right sides may fill
SUBSTITUTED_VECTORS = 6  # that are summed at a time
REFLECTOR_SUMS = 4  # of a product with a reflector, to hide latency
CROSSING_LATENCY = 4  # cycles of a shuffle of over 16 bytes
LANE_BITS_LATENCY = 6  # from a comparison of vectors to a general register
