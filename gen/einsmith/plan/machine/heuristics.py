"""The planner's thresholds that are the same on every CPU. cpu.py has those that are not."""

# The cost model
PORT_NORM = 4  # the p-norm of the ports' loads, so that the second busiest counts a little
TYPICAL_BORDER = 2  # indices, where only the run knows

# Micro-kernels
SMALL_CODE_TILE_ROWS = (4, 3, 2)
MOST_TILE_VECTORS = 12
MOST_ELEMENTWISE_VECTORS = 4
SEARCHED_TAIL_VECTORS = 4  # in a row of sums, below which every tail and width is weighed
MOST_DOT_COLUMNS = 4
SLP_ITEM_MADDS = 125  # past 5x5x5 the shuffles cost more than idle lanes
SLP_BLOCK_MADDS = 40  # vector multiply-adds in a group of items
SLP_NARROW_ITEM = 4  # the most elements of an operand's item, if they have fewer than 4 bytes
THREE_LETTER_TERMS = 16  # of a sum, below which its stores matter more than its loads
THREE_LETTER_SIDE = 4  # the least rows, and columns, for a tile over three letters
THREE_LETTER_COLUMNS = (2, 3, 4)  # of such a tile
FILLED_STEPS = 4  # the least steps of a sum whose terms fill idle lanes
UNPACKED_ITEM_TERMS = 32**3  # up to which vectors along a batch beat packing each of its items
SHORT_SUM_TERMS = 16  # up to which a run-time sum goes by outer products, with one input packed
SCALAR_TILE_ITEMS = 4  # of a batch; each takes a general register for each input
STREAMED_TERMS = 4  # for each element of operands past the first cache, up to which loads bind
SHALLOW_SUM_TERMS = 8  # up to which the order of the stores matters more than that of the loads
STRIDED_COPY_ELEMENTS = 256  # of each channel at a time, in a transpose of a few channels
UNROLLED_TRANSPOSES = 6  # patches without a loop, so that scratch can stay in registers
SMALL_CODE_SCRATCH = 2048  # bytes for one strategy, where size matters more than speed

# Lane blocks
LANE_ROW_VECTORS = 4  # the most in one row of a tile; wider rows leave few lanes idle
LANE_LEAST_GAIN = 1.15  # of the multiply-adds alone over an ordinary tile, for a layout to count
LANE_UNROLL_FACTOR = 2  # the multiply-adds of a tile, over the target's unroll_limit
LANE_REGISTER_SHARE = 7 / 8  # for sums and held vectors; the rest are for loads and shuffles
LANE_HELD_SUMS = (4, 6)  # the least beside held vectors, with up to 16 registers and with more
LANE_COPY_BYTES = 8192  # of inputs, up to which they may be converted whole beforehand
LANE_HOPE_FACTOR = 1.1  # over the cost of an ordinary tile, up to which an estimate may be worth it
LANE_RIVAL_FACTOR = 1.2  # over the best estimate, up to which a layout's code is written
WRITTEN_LANE_LAYOUTS = 6  # and the most that are
WRITTEN_LANE_MADDS = 300  # in all of them, past which only two are
SPLIT_STEPS = 4  # the least for each of several sets of accumulators
SPREAD_REQUESTS = 3  # vectors that one merge of two sources must serve, for it to pay
PERMUTE_REGISTERS = 2  # for the indices of a permute, and for a copy of the source that it destroys
REALIGNED_USES = 2  # of a vector, up to which a permute of aligned loads beats one across lines
MOST_EXACT_PIECES = 3  # in place of one masked access
REUSED_INDEX_LOADS = 0.1  # for a shuffle whose pattern an earlier one had

# Blocking and symmetry
DEFAULT_BLOCK = 64  # indices along each letter, where nothing else decides
PEELED_SHARE = 1 / 2  # of a vector: the most columns, and the least terms, for peeling them
MOST_TRIANGLE_BLOCKS = 4  # of a fixed triangle, each with code for its own width
TRIANGLE_BLOCK_ROWS = 96  # of a large one
MIRROR_PATCH = 4  # rows that are mirrored together
UNROLLED_MIRROR_PATCHES = 8  # along the diagonal
TRANSPOSED_LEAST_EXTENT = 8  # of both the letters that change places in a transposed block
TRANSPOSED_LEAST_ROWS = 4  # of such a block
TRANSPOSED_SHORT_ROW = 32  # elements: enough for a tile's columns, or for a short sum

# Input tiles with a halo
HALO_COPY_TERMS = 48  # for each element, below which copying it takes a real share
HALO_LEAST_ROWS = 4  # below which a tile is mostly halo
HALO_LEAST_CHANNELS = 32  # below which its vectors or sums are short
HALO_LEAST_PIXELS = 24  # below which its register tiles are low
HALO_SHARING_PIXELS = 112  # that repay one pass over a convolution's weights
GATHER_IN_PLACE_ROW = 64  # elements from which a gathered row is not copied first

# GEMM. Layouts of constants are the same on every CPU, so that all levels share one copy.
FIXED_GEMM_OUTPUTS = 64  # up to which a product keeps its own tiles, however deep
LEAST_GEMM_SCRATCH = 4096  # bytes, below which packed blocks are too thin to pay
CONTRACTION_LEAST_SIDE = 8  # of m, n and k, from which a permuted product may be packed
CONTRACTION_LEAST_MADDS = 1 << 16  # of the whole product, likewise
GEMM_TILE_ROWS = (1, 2, 3, 4, 6, 8)
GEMM_FEW_ROWS = 24  # that pass by one micro-panel in turn: a multiple of all those heights
LEAST_KC = 192  # that repays a pass over the output
MOST_KC = 384  # so that the stack holds a narrow micro-panel, if malloc fails
PANEL_L1_SHARE = 9 / 16  # of the L1 cache, for a micro-panel of b; rows of a pass through the rest
PACKED_BYTES = 2 << 20  # of the heap, for the blocks of both inputs
PANEL_LEAST_ROWS = 24  # from which packing a convolution's panel pays
PANEL_AMPLE_ROWS = 512  # from which it costs next to nothing
PREPACKED_ROW_BYTES = 192  # three lines: an odd count spreads over a cache's sets
MANY_PREPACKED_ROWS = 120  # of a, past which packing it well matters more than a prepacked b
MOST_WIDENED_BYTES = 1 << 18  # of a constant that is stored wider than it came
WEIGHT_PANEL_LANES = 32  # which hold whole micro-panels of every target
WEIGHT_PADDING_LANES = 8  # to which every target pads a row at least
SLIDING_STEPS = 5  # within which gcc carries one row's loads over to the next
EPILOGUE_REGISTERS = 8  # that a quantised tile leaves for its loads and for requantising
QUANTISED_LEAST_ROWS = 3  # below which a quantised layer is bound by reading its weights
QUANTISED_LEAST_COLUMNS = 4
INPUT_TILE_CHANNELS = 16  # the least in an input tile
INPUT_TILE_LEAST_ROWS = 2
INPUT_TILE_GOOD_ROWS = 12  # below which the weights are read too often

# Small products of run-time size. Each step up costs code in every library that has one.
SMALL_GEMM_SIZE = 64  # of m, n and k, up to which tiles are called straight from tables
SMALL_GEMM_VECTORS = 3  # across the widest of those tiles
STATIONARY_K = 8  # up to which b stays in registers, and a core overlaps enough rows' sums
PAIRED_STATIONARY_K = 17  # the same, where terms go in pairs
STATIONARY_SHARED_K = 10  # from which an odd k shares the code of the even one below it
PAIRED_LEAST_K = 6  # from which pairs repay adding their two sums
PAIRED_VECTOR_BYTES = 64  # from which broadcasts and idle lanes cost more than those sums

# Blocked factorisations. The sizes of blocks are multiples of every vector's lanes.
FACTOR_VECTOR_BYTES = 64  # the widest that workspaces have room for
FACTOR_TILE_ROWS = 4
FACTOR_TILE_VECTORS = 4  # at most
CHOLESKY_ROWS = 4  # of a diagonal block that is factorised in scalars
FACTOR_BLOCK = 96  # the depth of the products that update a larger matrix, and a band of sides
REFLECTOR_BLOCK = 32  # Householder reflectors that are applied together to a wide matrix
REFLECTED_ROWS = 64  # of a band at a time, which then stay in the first cache
HOUSEHOLDER_SUMS = 4  # partial sums down one column
TRIANGLE_COPY_SIDE = 4  # of the squares in which a triangle is copied
ALIASED_ROW_BYTES = 512  # from which rows are kept from being a power of two apart
UNSHARED_FACTOR_SIDE = 64  # up to which a fixed size has its code in the kernel itself
STACKED_SIDE_ROWS = 128  # up to which right sides are solved on the stack
SIDE_BUFFER_BYTES = 16384  # the most that they take there
# The cycles of a factorisation beside its tiles: for each column, and each element of a triangle.
FACTOR_CYCLES = {"lu": (85, 5), "cholesky": (22, 0.5), "qr": (100, 4), "triangle": (0, 0.2)}
# For each row of a solve, which waits for the one before
SOLVE_STEP_CYCLES = {"lu": 16, "cholesky": 6, "qr": 24, "triangle": 6}
FACTOR_TILE_SLACK = 1.3  # by which those tiles fall short of the peak

# Unrolled factorisations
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

# Sparse products
PREFETCHED_STREAMS = 16  # long rows that a prefetcher follows at once
RECENT_ROWS = 24  # long rows that a second-level cache still holds
MANY_EMPTY_ROWS = 1 << 14  # from which an index may leave them out
EMPTY_ROWS_PER_FULL = 8  # if they outnumber the others by this much
FEW_CONSTANT_ENTRIES = 2048  # up to which a fuller constant may still do better by terms
WIDE_SPMM_COLUMNS = 1024  # from which CSR, which prefetches, suits a dense constant too
INTEGER_DENSITY = 0.25  # from which dense code for integers is weighed too
IN_PLACE_COLUMN_BYTES = 2048  # the most in one column of an update in place
SMALL_CODE_STAGING_BYTES = 512
UNROLLED_SPMM_FACTOR = 16  # its operations, over the target's unroll_limit
UNROLLED_SPMM_VECTORS = 4
CSR_GROUP_ROWS = (4, 3, 2, 1)  # that share their columns, and so their loads
MOST_CSR_PASSES = 6
CSR_BLOCK_VECTORS = 24  # a multiple of the width of every tile

# Threads. Chunks depend on the sizes alone, so that every CPU gives the same bits.
PARALLEL_TERMS = 1 << 17  # from which threads pay, where each term is a load from memory
CHUNK_TERMS = 1 << 14  # that are worth a call
MOST_CHUNKS = 64
CHUNK_ROWS = 16  # a chunk's extent is a multiple, so that it holds whole tiles
CHUNK_COLUMNS = 256  # the same along the vectors
CHUNK_GEMM_ROWS = 32  # more, since every chunk packs the other input anew
CHUNK_PANEL_ROWS = 128  # that repay that packing, where m is several letters, as in a convolution
POOL_GEMM_TASKS = (8, 256)  # for a pool that does not say how many threads it has; and the most

# The order of contraction, which is the same on every CPU
PRESUM_SAVING = 4  # how much less work summing a factor on its own must leave
TEMPORARY_MADDS = 2  # the cost of storing an element of a temporary and loading it
UNBOUNDED_TEMPORARY_FACTOR = 1.01  # so that of two equal orders, the bounded one wins
WHOLE_TEMPORARY_BYTES = 32768  # past which one is made in blocks
IDLE_LANE_FACTORS = 5  # up to which an order's empty lanes count
IDLE_LANE_WEIGHT = 0.01
TYPICAL_VECTOR_BYTES = 32
RIVAL_ORDER_FACTOR = 1.35  # how much more an order may cost and still be worth planning
DISTRIBUTED_DENSITY = 1 / 16  # up to which sparse operators are applied one at a time
LEAST_DIVISOR_USES = 4  # within a sum, from which a divisor is inverted once
FULL_DENSITY = 2 / 3  # past which a temporary's zeros are not worth knowing
SMALL_RUN_TIME_EXTENT = 25  # that some sizes are taken to have, to find another order
RUN_TIME_ORDER_GAIN = 1.25  # at such sizes, for which that order gets code of its own
MOST_RUN_TIME_ORDERS = 4  # beside the usual one
RUN_TIME_ORDER_HANDICAP = (11, 10)  # the ratio of terms by which one must beat the usual order

# Temporaries and fusion
REUSED_ROWS_BYTES = 16384  # of an input's block, that a temporary and its consumer both read
REGISTER_TEMPORARY_BYTES = 512  # up to which one has its own array, to stay in registers
HOISTED_TRANSPOSE_ELEMENTS = 2048  # of a factor that is transposed ahead of a loop
MOST_RECOMPUTED_SUMS = 8  # copies of one in a temporary, from which it is held
UNROLLED_TRIANGLE_BLOCKS = 4  # each with code for its own width
CHAIN_ROW = 512  # the run-time extent up to which a long chain repeats no work
SINGLE_ITEM_ELEMENTS = 32  # from which the matrices of a batch go one at a time
SMALL_ITEMS_BYTES = 4096  # of a temporary, for as many smaller items as go together
REREAD_BYTES = 1 << 20  # of an operand that thin blocks can each read again cheaply
REREAD_ROWS = 4  # and the most of the temporary's rows that such an operand may equal
FUSED_BLOCK_MULTIPLE = 16  # so that a block holds whole vectors
CALCULATION_WORDS = 8  # up to which a term of a sum is computed in a register tile
MOST_TILE_INPUTS = 16
MOST_SUM_TERMS = 32  # past which it is a sum of sums
MOST_MATERIALISED_TERMS = 4  # of a sum, that are each computed into scratch first
MOST_BETA_SCALARS = 4  # of a statement, each with code for when it is 0
RARE_SUM_TERMS = 2**14  # past which a sum is so seldom met that it is planned for size
UNIT_STRIDE_COST = 0.97  # of the general code's, at which strides of 1 get code of their own
FIXED_BLOCK_ITEMS = 256  # up to which a run-time batch's whole blocks get code of their own
FIXED_BLOCK_ITEM_TERMS = 64  # and the most terms in one item of such a batch
FEW_TEMPORARIES = 3  # of a fused loop, up to which each may take all the scratch that one can
BATCH_STACK_BYTES = 8192  # for one block of all of them together, where they are more

# Vectorisation across a batch
SHORT_AXIS = 4  # up to which a letter is always unrolled, and never holds the lanes
LONGEST_INNER_AXIS = 32  # that is unrolled, if it lies between neighbouring items
LEAST_BATCH = 32  # items, below which a single problem is left to the micro-kernels
UNROLLED_ITEM_FACTOR = 12  # the operations of one item, over the target's unroll_limit
SINGLE_PROBLEM_OPERATIONS = 256  # of an item, past which a register tile is the better way
STRAIGHT_LINE_FACTOR = 1.02  # on its cost, so that a micro-kernel wins a tie
TRANSPOSING_FACTOR = 1.2  # on that, if it transposes: it falls further short of the model
STORE_TIE_CYCLES = 0.2  # on each store, so that a transpose into whole vectors wins a near tie
STRAIGHT_LINE_STEPS = 3000  # in a loop's body, at which fetching them doubles its cost
PEELED_GROUP_NODES = 48  # of an item, up to which each remainder has code of its own
LONGEST_DENSE_ITEM = 16  # elements, up to which whole vectors of items are shuffled apart
MOST_SCATTERED_LANES = 64  # updates through an index, in one group of items
ITEM_BLOCK_BYTES = 24576  # of scratch for a block of items, which leaves room in the first cache
ITEM_BLOCK_VECTORS = 4  # across such a block
ITEM_BLOCKS_FACTOR = 1.1  # on its cost, for the stages' waits on one another
LONGEST_ITEM_AXIS = 12  # past which an item's own rows fill vectors well enough
MATRIX_ITEM_FACTOR = 40  # UNROLLED_ITEM_FACTOR, for vectors of items that have matrix functions
TRANSPOSING_INSTRUCTIONS = 4  # that each element of such an item counts as, in or out
BASIC_BLOCK_STEPS = 400  # of such an item's code, after which the compiler is given a branch
LEFT_OVER_OPERATIONS = 700  # of such an item, up to which those left over get narrower copies too
LONGEST_LANE_MATRIX = 12  # rows, up to which a batch's solve may go in lanes as a stage by itself
FUSED_SIDES_BYTES = 4096  # in a temporary; more go a block at a time, after the factorisation

# The loops of a formula
CARRIED_ELEMENTS = 32  # of a state, up to which it is kept in a temporary, and so in registers
ROTATED_ELEMENTS = 7  # of a slice, up to which each turn hands it on to the next in the same way
ROTATED_SLICES = 8  # the most that are handed on, of one operand
SCALAR_TURN_AXIS = 7  # up to which no whole vector hands a product on to the next turn
SCALAR_TURN_OPERATIONS = 64  # up to which a turn with only such axes is computed in scalars
WAITING_TURN_TERMS = 1024  # of a product, up to which the next turn waits on its latency
WAITING_REORDER_WINDOW = 1  # of a core, in effect, where it does
UNROLLED_TURNS = 16  # of a loop over a batch, up to which it may be fully unrolled
UNROLLED_TURN_NODES = 200  # and the most that its statements may then have
TRANSPOSING_TURNS = 8  # from which a loop repays a transposed copy of a matrix
KEPT_FACTOR_TURNS = 4  # from which it repays a Cholesky factor for each item in lanes
RECURRENCE_BLOCK_VECTORS = 2  # of a batch's items, so that one's latency hides the other's
STRIP_TURNS = 64  # for which work is done ahead at one time
LEAST_STRIP_TURNS = 4
STACK_STRIP_TURNS = 16  # enough rows for a product, so that longer strips are not worth an arena
LEAST_STRIP_MATRIX = 32  # elements, from which its product with each turn's input goes ahead
REPRODUCIBLE_HOISTED_BYTES = 1024  # of an invariant, where the target must not decide

# Indices as numbers, and the search for an extreme
LISTED_INDICES = 256  # up to which the values of `index` are a constant
LISTED_DELTA_ENTRIES = 1024  # the same for a `delta` that is stored with its zeros
LONG_RUN_TIME_EXTENT = 1 << 24  # at which a subscript must fit 32 bits, to be computed in those
RAMP_INDICES = 128  # in the constant 0, 1, 2 and so on, from which longer runs are made
REPEATED_SIDE_NODES = 16  # of the sides of a `where`, up to which each condition blends by itself
SEARCHED_INDICES = 1024  # in a block of an argmax, on a big core
SEARCHED_BYTES = 32768  # of such a block, which is read twice
SEARCHED_ROWS = 64  # that go together, if the vectors run across them
SHORT_SEARCH = 16  # indices, up to which the values are transposed so that they do

# The structure of temporaries
ASSEMBLED_ENTRIES = 4096  # of a matrix, up to which they are followed at build time
ASSEMBLED_TERMS = 1 << 16  # of a statement with a sum, likewise
RIVALLED_DENSITY = 1 / 2  # past which dense code competes, if memory holds the zeros too

# Constants that are split into even and odd halves
REGISTER_SPLIT_ENTRIES = 17 * 17  # of a matrix, past which halves in scratch are weighed too
SPLIT_BLOCK_BYTES = 128 << 10  # of a temporary on the stack that holds one vector of items

# Gathers
LEAST_REDUCED_INDICES = 24  # from which only the least and the greatest are checked
GATHER_LOADS = 1.25  # that one lane of a gather instruction costs
WIDEST_BUILT_VECTOR = 32  # bytes, for lanes loaded one by one: wider code has fewer ports
EXTREME_LATENCY = 2  # cycles of a minimum or a maximum of vectors of integers
BUILT_LANES = 4  # of a vector of gathered terms; with more, the shuffles cross 16-byte blocks

# Ranges, and divisions in subscripts
UNROLLED_RANGE_ROWS = 16  # up to which each row of a triangle has code for its own length
NARROW_BAND = 16  # terms, up to which a range of fixed length is a plain sum
TRIANGLE_LEVELS = (96, 8, 1)  # rows in a block, whose edges go to the next level
CAUSAL_BLOCK_ROWS = 32  # that share their temporaries, such as the scores of attention
SPARSE_ROW = 16  # terms that a range between index operands is taken to have
SEGMENT_ROWS = 256  # the most in a block of a segmented sum
SEGMENT_SURVEY_ROWS = 2048  # whose average length decides the size of their blocks
SEGMENT_BYTES = 16384  # of scratch for their terms
UNPREDICTED_ROWS = 8192  # of a sparse matrix, whose lengths a branch predictor no longer learns
REGULAR_ROWS = (3, 4)  # the share of the longest row that the average has, if they count as alike
SEGMENT_VECTORS = 8  # of terms in the average row, past which each row has its own loop
SEGMENT_TERMS = 32  # the same, if that is less
PREFETCHED_MATRIX_BYTES = 16 << 20  # of a sparse matrix, from which its entries are prefetched
SEGMENT_PREFETCH_TERMS = 512  # and how far ahead
BLOCK_PREFETCH_BYTES = 2048  # how far ahead the blocks of a BSR matrix are prefetched
MOST_SPLIT_PIECES = 64  # into which divisions may cut a statement

# Temporaries beyond the stack
LARGE_EXTENT = 1024  # of a run-time size, where memory is weighed; squared if no array has two
UNBOUNDED_GROWTH = 3  # times more, for the arena of a temporary that grows with two such sizes
HIT_CYCLES_PER_BYTE = 1 / 64  # to move a byte that is in the first-level cache
MISS_CYCLES_PER_BYTE = (1 / 20, 1 / 8)  # what missing that cache adds, and missing the second
REPACKING_FACTOR = 2  # an operand that each block reads again is usually packed again too
MALLOC_CYCLES = 100
PAGE_FAULT_CYCLES_PER_BYTE = 1 / 8  # between memory that malloc reuses, and fresh pages at about 1
FUNCTION_CYCLES = 12  # for a vector of an elementwise function such as exp
TRIANGLE_EXCESS = 1.2  # of the work on a triangle, whose blocks reach over the diagonal
STAGE_CYCLES = 30  # to start and finish one statement on one block
LEAST_RUN_BYTES = 1024  # of each row, in a block that cuts rows short
MINOR_ARRAY = 16  # times smaller than a loop's largest, from which its rows may be cut shorter
THIN_BLOCK = 32  # indices, up to which a block may grow if run-time sizes turn out small
GROWN_BLOCK = 256  # the most that it grows to
GROWN_TEMPORARY_BYTES = 32768  # and the most of the arena that one temporary takes for that
SHORT_ROW = 64  # elements, up to which a temporary is on the stack and not in an output
LEAST_PARALLEL_BLOCKS = 16  # of a fused loop that threads share
MODEST_STACK_BYTES = 64 << 10  # of a temporary, past which it is on the stack only as a last resort
ARENA_GAIN = 1.05  # the speed-up that repays the code of a fallback
SMALL_CODE_ARENA_GAIN = 2  # the same, where size matters more than speed
NOTED_REPETITION = 1.1  # times the work that is needed, from which a build says so
BARE_METAL = ("cortex-m",)  # the architectures on which no temporary comes from the heap

# Budgets
INLINE_MADDS = 512  # up to which a call's overhead is worth removing
SHARED_LOOP_KERNELS = 3  # from which calls take less code than their own loops would
LEAST_SCRATCH_BYTES = 64  # a few elements of any dtype
AMPLE_SCRATCH_BYTES = 1024  # with which a schedule for size would be no faster

# Bounds on the time that planning takes
PLANNED_ORDERS = 3  # of contraction, that are planned in full
ONE_ORDER_READS = 48  # in a formula, past which only its first order is
REORDERED_READS = 8  # in a formula, past which no order is chosen at run time
ONE_LAYOUT_READS = 12  # in a formula, past which only row-major strides get code of their own
SCALAR_STATEMENTS = 8  # elementwise ones, past which only straight-line code is planned
FUSED_RUN_STATEMENTS = 8  # that are weighed as one piece of straight-line code
FRUITLESS_STATEMENTS = 2  # that may join such a piece and save nothing, before no more are tried
PRICED_ELEMENTS = 24  # of an item, by which a way to transpose it is judged
EXHAUSTIVE_FACTORS = 10  # up to which every order is weighed
WEIGHED_TEMPORARIES = 3  # of a statement, for which every mix of layouts is planned
WEIGHED_STATEMENTS = 12  # among which every run is weighed for a loop of its own
WEIGHED_INVARIANT_FACTORS = 4  # of a product in a loop, up to which every set of them is weighed
CSE_FACTORS = 6  # among which parts that are already computed are sought
FACTORED_TERMS = 16  # among which common factors are sought
DISTRIBUTED_TERMS = 64  # that one product may become
INLINED_NODES = 2000  # of a statement into which temporaries have been copied
INLINED_DEPTH = 16  # levels of such a statement
FORCED_INLINED_DEPTH = 64  # the same, if the temporaries could not be kept
FOLLOWED_PATTERN_ENTRIES = 1 << 14  # of a sparsity pattern that is followed through products
FOLLOWED_ENTRIES = 1 << 23  # in all, after which zeros are estimated
BLOCKED_SPMM_TERMS = 1 << 16  # past which that strategy is not weighed
GROUPED_SPMV_TERMS = 1 << 16  # past which rows are not grouped by their columns
ORDERED_CSR_GROUPS = 4096  # up to which groups are ordered to share cached rows
CLUSTERED_ROWS = 64  # among which a group looks for the one that it shares most with
WEIGHED_FOR_STACK = 4  # schedules for each limit on scratch

# Tuning
TUNED_STACK_BYTES = 64 << 10  # up to which tuning may raise a kernel's stack, if it has no budget
