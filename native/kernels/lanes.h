/* `vec` holds LANES doubles: the same sample of LANES unrelated segments.
 *
 * No arithmetic ever crosses lanes, and the compiler may not fuse a multiply with an add. So a segment's result does
 * not depend on its neighbours or on LANES. With one lane, `vec` is a double and the kernels are plain C11. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../internal.h"

#if LANES == 1

typedef double vec;
typedef int mask;
#define LANE(v, lane) (v)
INLINE vec choose(mask where, vec yes, vec no) { return where ? yes : no; }
INLINE vec magnitude(vec v) { return fabs(v); }

#else

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef __typeof__((vec){0} < (vec){0}) mask;
typedef double duo __attribute__((vector_size(16)));
#define LANE(v, lane) (v)[lane]
INLINE vec choose(mask where, vec yes, vec no) { return (vec)((where & (mask)yes) | (~where & (mask)no)); }
INLINE vec magnitude(vec v) { return (vec)((mask)v & INT64_MAX); }

#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif

#if LANES == 2
#define EVENS 0, 2
#define ODDS 1, 3
#elif LANES == 4
#define EVENS 0, 4, 2, 6
#define ODDS 1, 5, 3, 7
#else
#define EVENS 0, 8, 2, 10, 4, 12, 6, 14
#define ODDS 1, 9, 3, 11, 5, 13, 7, 15
#endif

#endif

#ifdef __AVX2__
#include <immintrin.h>
#endif

#ifdef HAS_GNU_EXTENSIONS
/* Eight lanes of scratch space fill the L1 cache, so what they fetch ahead waits in L2. */
#define PREFETCH(address) __builtin_prefetch((const void *)(address), 0, LANES == 8 ? 2 : 3)
#else
#define PREFETCH(address) ((void)(address))
#endif

typedef struct {
    vec re, im;
} cvec;

INLINE vec splat(double value) { return value - (vec){0}; }

#if defined(__AVX512F__) && LANES == 8
INLINE vec larger(vec a, vec b) { return _mm512_max_pd(a, b); }
INLINE vec smaller(vec a, vec b) { return _mm512_min_pd(a, b); }
#elif defined(__AVX2__) && LANES == 4
INLINE vec larger(vec a, vec b) { return _mm256_max_pd(a, b); }
INLINE vec smaller(vec a, vec b) { return _mm256_min_pd(a, b); }
#else
INLINE vec larger(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec smaller(vec a, vec b) { return choose(a < b, a, b); }
#endif

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

INLINE vec load_one(const double *const *rows, int64_t at) {
    vec v = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) LANE(v, lane) = rows[lane][at];
    return v;
}

#if LANES > 1
/* Two neighbouring samples from every other row, side by side. */
INLINE vec load_duos(const double *const *rows, int64_t at) {
#if LANES == 2
    vec v;
    memcpy(&v, rows[0] + at, sizeof v);
    return v;
#elif LANES == 4
    return _mm256_loadu2_m128d(rows[2] + at, rows[0] + at);
#else
    __m256d low = _mm256_loadu2_m128d(rows[2] + at, rows[0] + at),
            high = _mm256_loadu2_m128d(rows[6] + at, rows[4] + at);
#if defined(__clang__) || __GNUC__ >= 12
    return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
#else
    return (vec){low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
#endif
#endif
}
#endif

/* Samples `at` and `at + 1` of each row. */
INLINE cvec load_two(const double *const *rows, int64_t at, int64_t stride) {
#if LANES > 1
    if (stride == 1) {
        vec even_rows = load_duos(rows, at), odd_rows = load_duos(rows + 1, at);
        return (cvec){SHUFFLE(even_rows, odd_rows, EVENS), SHUFFLE(even_rows, odd_rows, ODDS)};
    }
#endif
    return (cvec){load_one(rows, at * stride), load_one(rows, (at + 1) * stride)};
}

/* Called at each step i of a loop that does not touch memory, this fetches a block of every row in the meantime. */
INLINE void prefetch_step(const double *const *rows, int64_t i) { PREFETCH(rows[(uint64_t)i % LANES] + i); }

static void load_rows(vec *to, const double *const *rows, int64_t stride, int64_t start, int64_t count) {
    const double *from[LANES];
    for (int lane = 0; lane < LANES; lane++) from[lane] = rows[lane] + start * stride;
    int64_t i = 0;
    for (; i + 1 < count; i += 2) {
        cvec two = load_two(from, i, stride);
        to[i] = two.re;
        to[i + 1] = two.im;
    }
    if (i < count) to[i] = load_one(from, i * stride);
}

/* Lanes without work of their own repeat another lane's, so they may store to that lane's row too. */
INLINE void store_rows(double *const *rows, int64_t stride, int64_t start, int64_t count, const vec *from,
                       double scale) {
    double *to[LANES];
    for (int lane = 0; lane < LANES; lane++) to[lane] = rows[lane] + start * stride;
    int64_t i = 0;
#if LANES > 1
    for (; stride == 1 && i + 1 < count; i += 2) {
        vec a = from[i] * scale, b = from[i + 1] * scale;
        vec even_rows = SHUFFLE(a, b, EVENS), odd_rows = SHUFFLE(a, b, ODDS);
        UNROLL for (int lane = 0; lane < LANES; lane += 2) {
            duo even = {even_rows[lane], even_rows[lane + 1]}, odd = {odd_rows[lane], odd_rows[lane + 1]};
            memcpy(to[lane] + i, &even, sizeof even);
            memcpy(to[lane + 1] + i, &odd, sizeof odd);
        }
    }
#endif
    for (; i < count; i++) {
        vec v = from[i] * scale;
        UNROLL for (int lane = 0; lane < LANES; lane++) to[lane][i * stride] = LANE(v, lane);
    }
}

INLINE const double *segment_at(const double *x, const inion_segments *segments, int64_t row, int64_t index) {
    int64_t start = segments->starts ? segments->starts[index] : index * segments->hop;
    return x + row * segments->row_stride + start * segments->stride;
}

/* Points each lane at its item, from `item` on. Lanes past the last item repeat it. */
INLINE void find_items(const double *x, const inion_segments *segments, int64_t item, int64_t last,
                       const double **rows) {
    int64_t row = item / segments->count, index = item % segments->count;
    for (int lane = 0; lane < LANES; lane++) {
        rows[lane] = segment_at(x, segments, row, index);
        if (++item < last && ++index == segments->count) index = 0, row++;
    }
}

/* `count` vectors on a cache line's boundary, or NULL; free `*block`. (Windows has no aligned_alloc.) */
static vec *new_scratch(int64_t count, void **block) {
    char *bytes = *block = malloc((size_t)count * sizeof(vec) + 64);
    return bytes ? (vec *)(bytes + (64 - (uintptr_t)bytes % 64)) : NULL;
}
