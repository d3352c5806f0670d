/* Zero-phase filtering with biquads, one channel a lane. The forward result waits in `out`, so scratch is one block. */

#define FILTER_BLOCK 256
/* Each biquad waits on its own last output, so several must run together to keep the processor busy.
 * The state of five fits in AVX2's registers. */
#define SECTIONS_TOGETHER 5

INLINE void run_together(int count, const inion_section *sections, cvec *states, vec *x, int64_t samples, int64_t step,
                         const double *const *upcoming) {
    cvec state[SECTIONS_TOGETHER];
    UNROLL for (int s = 0; s < count; s++) state[s] = states[s];
    for (int64_t i = 0, at = step > 0 ? 0 : samples - 1; i < samples; i++, at += step) {
        if (upcoming) prefetch_step(upcoming, i);
        vec value = x[at];
        UNROLL for (int s = 0; s < count; s++) {
            /* Transposed direct form II, with the operations in SciPy's order. */
            vec y = sections[s].b0 * value + state[s].re;
            state[s].re = sections[s].b1 * value - sections[s].a1 * y + state[s].im;
            state[s].im = sections[s].b2 * value - sections[s].a2 * y;
            value = y;
        }
        x[at] = value;
    }
    UNROLL for (int s = 0; s < count; s++) states[s] = state[s];
}

NOINLINE void cascade(const inion_section *sections, int64_t count, cvec *states, vec *x, int64_t samples, int64_t step,
                      const double *const *upcoming) {
    for (int64_t s = 0; s < count; s += SECTIONS_TOGETHER) switch (count - s) {
        case 1: run_together(1, sections + s, states + s, x, samples, step, upcoming); break;
        case 2: run_together(2, sections + s, states + s, x, samples, step, upcoming); break;
        case 3: run_together(3, sections + s, states + s, x, samples, step, upcoming); break;
        case 4: run_together(4, sections + s, states + s, x, samples, step, upcoming); break;
        default: run_together(SECTIONS_TOGETHER, sections + s, states + s, x, samples, step, upcoming);
        }
}

INLINE void settle(const inion_section *sections, int64_t count, cvec *states, vec level) {
    for (int64_t s = 0; s < count; s++) states[s] = (cvec){sections[s].settled0 * level, sections[s].settled1 * level};
}

/* Points `block` at a whole block of each row and returns it, or returns NULL if there is none worth prefetching. */
INLINE const double **block_at(const double **rows, int64_t stride, int64_t start, int64_t samples,
                               const double **block) {
    if (stride != 1 || start < 0 || start + FILTER_BLOCK > samples) return NULL;
    for (int lane = 0; lane < LANES; lane++) block[lane] = rows[lane] + start;
    return block;
}

static int filtfilt(const inion_section *sections, int64_t count, int64_t pad, int64_t samples, const double *x,
                    int64_t x_row_stride, int64_t x_stride, double *out, int64_t out_row_stride, int64_t out_stride,
                    int64_t first, int64_t last) {
    void *block;
    vec *buffer = new_scratch(FILTER_BLOCK + 2 * pad + 2 * count, &block);
    if (!buffer) return -1;
    vec *head = buffer + FILTER_BLOCK, *tail = head + pad;
    cvec *states = (cvec *)(tail + pad);
    for (int64_t row = first; row < last; row += LANES) {
        const double *from[LANES], *forward[LANES], *upcoming[LANES];
        double *to[LANES];
        for (int lane = 0; lane < LANES; lane++) {
            from[lane] = x + least(row + lane, last - 1) * x_row_stride;
            forward[lane] = to[lane] = out + least(row + lane, last - 1) * out_row_stride;
        }
        for (int64_t i = 0; i < pad; i++) {
            head[i] = 2.0 * load_one(from, 0) - load_one(from, (pad - i) * x_stride);
            tail[i] = 2.0 * load_one(from, (samples - 1) * x_stride) - load_one(from, (samples - 2 - i) * x_stride);
        }
        settle(sections, count, states, head[0]);
        cascade(sections, count, states, head, pad, 1, NULL);
        for (int64_t start = 0; start < samples; start += FILTER_BLOCK) {
            int64_t size = least(FILTER_BLOCK, samples - start);
            load_rows(buffer, from, x_stride, start, size);
            cascade(sections, count, states, buffer, size, 1,
                    block_at(from, x_stride, start + size, samples, upcoming));
            store_rows(to, out_stride, start, size, buffer, 1);
        }
        cascade(sections, count, states, tail, pad, 1, NULL);

        settle(sections, count, states, tail[pad - 1]);
        cascade(sections, count, states, tail, pad, -1, NULL);
        for (int64_t end = samples; end > 0; end -= FILTER_BLOCK) {
            int64_t size = least(FILTER_BLOCK, end);
            load_rows(buffer, forward, out_stride, end - size, size);
            cascade(sections, count, states, buffer, size, -1,
                    block_at(forward, out_stride, end - 2 * FILTER_BLOCK, samples, upcoming));
            store_rows(to, out_stride, end - size, size, buffer, 1);
        }
    }
    free(block);
    return 0;
}
