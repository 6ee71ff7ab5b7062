"""The CPU model: what code costs on one kind of core."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True, eq=False)
class Cpu:
    """Properties of a core and its caches. The models in einsmith/cpus set them."""

    # Ports, as instructions a cycle on the target's widest vectors
    arithmetic_ports: float = 2  # multiply-adds
    shuffle_ports: float = 1
    vector_ports: float = 2  # arithmetic, shuffles and simple instructions together
    load_ports: float = 2
    store_ports: float = 1
    memory_ports: float = 16  # loads and stores together, where they share a path to the cache
    issue_width: float = 4  # everything together
    narrower: Cpu | None = None  # the same core, running code with no vector of 64 bytes

    # Instructions
    latency: int = 4  # cycles from one multiply-add to the next on the same sum
    reorder_window: int = 150  # instructions over which a core overlaps one tile with the next
    division_latency: int = 13  # cycles of a division or a square root
    division_cycles: float = 4  # from one of those to the next, if it is independent
    crossing_cost: float = 1  # of a shuffle between 16-byte blocks, in shuffles within them
    wide_shuffle_cost: float = 1  # of a shuffle of over 16 bytes, in narrow ones of its pattern
    splat_cost: float = 0  # shuffles that it takes to broadcast from memory
    wide_cost: float = 0  # cycles that a function pays, once, for using vectors of over 16 bytes
    split_load_cost: float = 2  # of a load that spans two cache lines, in plain loads
    split_store_cost: float = 3.5  # the same for a store
    forwarding_cycles: int = 9  # from a store of a vector to a load of the same bytes
    failed_forwarding_cycles: int = 19  # to a load across two stores, or after a masked one

    # Penalties, in cycles
    row_exit_cycles: int = 6  # the mispredicted branch that ends a sparse row, on average
    loop_setup_cycles: int = 4  # to begin and end a short loop
    pack_forwarding_cycles: int = 3  # a tile waits for an operand just packed
    partial_forwarding_cycles: int = 30  # a partial load reads what was just stored
    pass_forwarding_cycles: int = 6  # between two passes over the same scratch
    densify_cycles: int = 4  # to write out one element of a sparse operand
    scattered_store_cycles: int = 3  # for one lane, stored apart, of an output past the L1 cache
    alternating_store_cycles: int = 5  # for part of a line, if outputs past the L1 cache take turns
    index_cycles: int = 1  # to load a gather index and scale it

    # Measured corrections to the cost model, as factors
    scalar_tile_factor: float = 1.25  # scalar tiles fall further short of it than vector ones
    dot_tile_factor: float = 1.1  # a horizontal sum overlaps the next tile little
    lane_block_factor: float = 1.05  # compilers copy registers around permutes
    uncached_lane_factor: float = 1.1  # a tall lane block reads many rows of memory at once
    second_pass_factor: float = 1.4  # a short pass over the same rows overlaps little
    border_peeling_factor: float = 1.1  # peeled borders must repay several times the code
    prefetched_transpose_factor: float = 0.7  # its stores hit the cache, where others wait for it
    short_run_factor: float = 0.95  # a sparse product whose dense rows all stay near the core
    unpacked_input_factor: float = 1.6  # constant panels against a transposed or converted a
    unprefetched_factor: int = 4  # more streams than the prefetcher follows
    sparse_term_instructions: int = 4  # of a dense tile, that one sparse term costs
    dense_terms_per_instruction: int = 32  # in a vector tile of narrow integers

    # Loops
    loop_body_madds: int = 10  # that hide a loop's counter and branch
    predicted_trips: int = 28  # past which the predictor misses the end of a loop
    most_accumulators: int = 8  # for one sum, to hide latency
    by_lane_rows: int = 5  # of a tile wider than 16 bytes: few registers can give a lane
    most_tile_rows: int = 16
    most_strided_rows: int = 8  # with a run-time stride, each takes a general register
    quantised_unroll_limit: int = 48  # in place of the target's, where that is more
    scalar_item_terms: int = 128  # of a batch's products, up to which scalars beat packing each
    scalar_sum_terms: int = 4  # up to which they beat each item's own dot products
    short_sum_bytes: int = 32  # of a vector for short sums; wider partial loads span two lines
    gemv_vectors: int = 8  # enough sums to hide latency with no second row

    # Caches and prefetching
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10
    l3_bytes: int = 2 << 20  # a core's share of the last level
    store_buffer_bytes: int = 2048  # of a temporary, up to which its stores may all be in flight
    line_bytes: int = 64
    l1_bytes_per_cycle: int = 64
    l2_bytes_per_cycle: int = 12
    stream_bytes_per_cycle: int = 20  # that one long run of memory brings
    near_footprint_bytes: int = 32 << 10  # of data in use at once, past which some misses L1
    far_footprint_bytes: int = 1 << 20  # and past which some misses L2
    blocked_streams: int = 8  # rows of a wide matrix that are summed at a time
    ordered_store_bytes: int = 8192  # of an output, from which its stores often miss the L1 cache
    split_stream_bytes: int = 48 << 10  # of operands, past which accesses that span lines are slow
    stencil_prefetch_bytes: int = 1024  # by which prefetches lead a stencil's loads
    transposed_row: int = 512  # elements along the vectors, of a block that is transposed first
    square_block: int = 64  # the side of a block of a large transpose
    row_block: int = 96  # a multiple of most tiles' heights
    gemv_streams: int = 4  # rows far apart that a large GEMV reads at once
    gemv_row_bytes: int = 512  # below which it costs too much to sum so few rows at a time
    gemv_matrix_bytes: int = 1 << 19  # from which it takes its rows far apart
    gemv_chunk_bytes: int = 1 << 16  # the same for one thread's part of the matrix
    spmm_cached_bytes: int = 1 << 18  # of dense rows, up to which the nearer caches hold them
    spmm_run_bytes: int = 1 << 13  # of each dense row in a block, if the prefetcher follows all
    spmm_short_run_bytes: int = 0  # the same if all rows are to stay near, or 0 where that loses
    spmm_far_block_bytes: int = 4 << 20  # of that whole block
    spmm_near_block_bytes: int = 48 << 10  # of a block otherwise, while the next is prefetched
    spmm_pass_bytes: int = 1 << 19  # of an output block that several passes add to
    spmm_nontemporal_bytes: int = 16 << 20  # of operands, from which stores bypass the caches
    batch_nontemporal_bytes: int = 48 << 20  # the same for a batch of small items
    nontemporal_item_bytes: int = 1024  # of output, whose few lines are each filled at once
    fused_block_bytes: int = 16384  # of a batch's outputs and temporaries, in a fused loop
    prefetch_item_bytes: int = 1024  # of an operand; the hardware keeps up with less
    prefetch_batch_bytes: int = 2 << 20  # up to which prefetching only gets in the way
    prefetch_line_cycles: int = 6  # of work, below which prefetches cost more than they save
    prefetch_burst_lines: int = 48

    # The GEMM driver, whose blocks follow from the caches
    shallow_gemm_k: int = 48  # rows of a large b that are read in place at a time, for few of a
    prefetch_output_k: int = 96  # from which a tile lasts long enough to fetch its output
    unblocked_gemm_size: int = 63  # up to which neither blocks nor threads pay
    scaled_gemm_size: int = 96  # from which packing a with its factor beats a separate epilogue
    vast_gemm_size: int = 768  # from which the edges take a negligible share of the time
    dot_gemm_rows: int = 8  # or columns, up to which dot products may beat the driver
    dot_gemm_size: int = 16  # the same, if neither the rows nor the columns are more
    dot_gemm_vectors: int = 4  # in each sum, from which they do so at run-time sizes
    unpacked_contraction_bytes: int = 1 << 20  # of permuted operands that tiles may read in place
    unpacked_row_bytes: int = 512  # of the output, past which a permuted a is worth packing
    packing_cycles: int = 4  # to pack one vector, or one element that has no neighbour
    contraction_setup_cycles: int = 500  # to work out a contraction's groups and blocks
    parallel_gemm_madds: int = 1 << 18  # from which starting threads pays

    def following_l1(self) -> Cpu:
        """With the thresholds that follow from that cache. A blend has compromises instead."""
        return replace(
            self,
            near_footprint_bytes=self.l1_bytes,
            split_stream_bytes=self.l1_bytes,
            fused_block_bytes=self.l1_bytes // 2,
            ordered_store_bytes=self.l1_bytes // 4,
        )

    def following_l2(self) -> Cpu:
        """Likewise."""
        return replace(
            self,
            far_footprint_bytes=self.l2_bytes,
            gemv_matrix_bytes=self.l2_bytes,
            spmm_pass_bytes=self.l2_bytes,
            spmm_cached_bytes=self.l2_bytes // 2,
        )

    def at(self, width: int) -> Cpu:
        """The model for code whose widest vectors have so many bytes."""
        return self.narrower if self.narrower and width < 64 else self
