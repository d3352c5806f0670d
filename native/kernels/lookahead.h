/* Fetches from memory while the FFT computes.
 *
 * The FFT works in scratch space, and leaves the memory bus idle. The steps around it do little but read segments and
 * write spectra, and would wait for every cache line. So each butterfly asks for a few lines of the next segments and
 * of this round's output. They go through one lane after another, as memory is fastest when it is read in order.
 * A prefetch never faults, so an address may lie past the end of its array. */

#define LINE_BYTES 64

typedef struct {
    uintptr_t reads[LANES], writes[LANES];
    uint64_t read_bytes, write_bytes; /* of each lane */
    /* The lane is in the upper 32 bits, and the share of it that has been fetched is in the lower. */
    uint64_t progress, progress_a_butterfly;
} lookahead;

/* `reads` are the next segments. Each of `writes` will get `written` values. */
INLINE lookahead new_lookahead(const inion_plan *plan, const double *const *reads, const double *const *writes,
                               int64_t written) {
    lookahead ahead = {.read_bytes = (uint64_t)plan->length * sizeof(double),
                       .write_bytes = (uint64_t)written * sizeof(double),
                       .progress_a_butterfly = LANES * plan->fft.butterfly_share};
    for (int lane = 0; lane < LANES; lane++) {
        ahead.reads[lane] = (uintptr_t)reads[lane];
        ahead.writes[lane] = (uintptr_t)writes[lane];
    }
    return ahead;
}

/* Returns the new progress. Each leg of a butterfly stands for 16 bytes of each lane, most transforms share that among
 * three passes, and a spectrum is half the size of its segment. */
INLINE uint64_t fetch_ahead(const lookahead *ahead, uint64_t progress, int radix) {
    const int lines = (16 * radix * LANES / 3 + LINE_BYTES - 1) / LINE_BYTES;
    const uint64_t lane = progress >> 32, share = (uint32_t)progress;
    const uintptr_t read = ahead->reads[lane] + (share * ahead->read_bytes >> 32);
    const uintptr_t write = ahead->writes[lane] + (share * ahead->write_bytes >> 32);
    UNROLL for (int line = 0; line < lines; line++) PREFETCH(read + line * LINE_BYTES);
    UNROLL for (int line = 0; 2 * line < lines; line++) PREFETCH(write + line * LINE_BYTES);
    return progress + ahead->progress_a_butterfly;
}
