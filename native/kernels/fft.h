/* A mixed-radix complex FFT of LANES signals at once. The functions that take a radix are inlined with a constant. */

/* Transforms up to this size run pass by pass; larger ones finish each part while it is still in the L1 cache. */
#define CACHED_BYTES 16384

INLINE cvec add(cvec a, cvec b) { return (cvec){a.re + b.re, a.im + b.im}; }
INLINE cvec sub(cvec a, cvec b) { return (cvec){a.re - b.re, a.im - b.im}; }
INLINE cvec add_i(cvec a, cvec b) { return (cvec){a.re - b.im, a.im + b.re}; } /* a + ib */
INLINE cvec sub_i(cvec a, cvec b) { return (cvec){a.re + b.im, a.im - b.re}; } /* a - ib */
INLINE cvec times(cvec a, double b) { return (cvec){a.re * b, a.im * b}; }
INLINE cvec rotate(cvec a, pair b) { return (cvec){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE cvec conjugate(cvec a) { return (cvec){a.re, -a.im}; }
INLINE vec norm(cvec a) { return a.re * a.re + a.im * a.im; }

INLINE cvec tapered(cvec a, vec mean, pair weight) {
    return (cvec){(a.re - mean) * weight.re, (a.im - mean) * weight.im};
}

INLINE void dft3(cvec a, cvec b, cvec c, cvec *y0, cvec *y1, cvec *y2) {
    cvec sum = add(b, c), middle = sub(a, times(sum, 0.5)), side = times(sub(b, c), 0.86602540378443864676);
    *y0 = add(a, sum);
    *y1 = sub_i(middle, side);
    *y2 = add_i(middle, side);
}

INLINE void dft4(cvec a, cvec b, cvec c, cvec d, cvec *y0, cvec *y1, cvec *y2, cvec *y3) {
    cvec ac = add(a, c), a_c = sub(a, c), bd = add(b, d), b_d = sub(b, d);
    *y0 = add(ac, bd);
    *y2 = sub(ac, bd);
    *y1 = sub_i(a_c, b_d);
    *y3 = add_i(a_c, b_d);
}

INLINE void dft5(cvec a, cvec b, cvec c, cvec d, cvec e, cvec *y0, cvec *y1, cvec *y2, cvec *y3, cvec *y4) {
    const double root5_4 = 0.55901699437494742410, sin72 = 0.95105651629515357212, sin36 = 0.58778525229247312917;
    cvec be = add(b, e), b_e = sub(b, e), cd = add(c, d), c_d = sub(c, d);
    cvec sum = add(be, cd), spread = times(sub(be, cd), root5_4), middle = sub(a, times(sum, 0.25));
    *y0 = add(a, sum);
    cvec near = add(middle, spread), near_side = add(times(b_e, sin72), times(c_d, sin36));
    *y1 = sub_i(near, near_side);
    *y4 = add_i(near, near_side);
    cvec far = sub(middle, spread), far_side = sub(times(b_e, sin36), times(c_d, sin72));
    *y2 = sub_i(far, far_side);
    *y3 = add_i(far, far_side);
}

/* Where a butterfly finds its points, and what it does to each on the way in. */
typedef struct {
    cvec *z;
    int64_t span;
    enum { AS_IS, TWIDDLED, TAPERED } entry;
    const pair *table;
    vec mean;
} legs;

INLINE cvec leg(const legs *at, int q) {
    cvec value = at->z[q * at->span];
    if (at->entry == TAPERED) return tapered(value, at->mean, at->table[q]);
    return at->entry == TWIDDLED && q > 0 ? rotate(value, at->table[q - 1]) : value;
}

#define IN(q) leg(at, q)
#define OUT(q) (at->z + (q) * at->span)

INLINE void butterfly8(const legs *at) {
    const double half_root2 = 0.70710678118654752440;
    cvec e0, e1, e2, e3, o0, o1, o2, o3;
    dft4(IN(1), IN(3), IN(5), IN(7), &o0, &o1, &o2, &o3);
    o1 = times(sub_i(o1, o1), half_root2);
    o3 = times(add_i(o3, o3), half_root2);
    dft4(IN(0), IN(2), IN(4), IN(6), &e0, &e1, &e2, &e3);
    *OUT(0) = add(e0, o0), *OUT(4) = sub(e0, o0);
    *OUT(2) = sub_i(e2, o2), *OUT(6) = add_i(e2, o2);
    *OUT(1) = add(e1, o1), *OUT(5) = sub(e1, o1);
    *OUT(3) = sub(e3, o3), *OUT(7) = add(e3, o3);
}

/* 2 and 5 share no factor, so Good and Thomas's ordering needs no twiddles between them. */
INLINE void butterfly10(const legs *at) {
    cvec sums[5], differences[5];
    UNROLL for (int q = 0; q < 5; q++) {
        cvec a = IN(2 * q), b = IN((2 * q + 5) % 10);
        sums[q] = add(a, b);
        differences[q] = sub(a, b);
    }
    dft5(sums[0], sums[1], sums[2], sums[3], sums[4], OUT(0), OUT(6), OUT(2), OUT(8), OUT(4));
    dft5(differences[0], differences[1], differences[2], differences[3], differences[4], OUT(5), OUT(1), OUT(7), OUT(3),
         OUT(9));
}

/* Any odd radix, from the definition; outputs k and radix - k share their products. */
INLINE void butterfly_odd(const legs *at, int radix, const pair *roots) {
    cvec sums[MAX_RADIX / 2 + 1], differences[MAX_RADIX / 2 + 1], first = IN(0), total = first;
    for (int q = 1; 2 * q < radix; q++) {
        cvec a = IN(q), b = IN(radix - q);
        sums[q] = add(a, b);
        differences[q] = sub(a, b);
        total = add(total, sums[q]);
    }
    *OUT(0) = total;
    for (int k = 1; 2 * k < radix; k++) {
        cvec middle = add(first, times(sums[1], roots[k].re)), side = times(differences[1], roots[k].im);
        for (int q = 2, turn = k; 2 * q < radix; q++) {
            turn += turn + k < radix ? k : k - radix;
            middle = add(middle, times(sums[q], roots[turn].re));
            side = add(side, times(differences[q], roots[turn].im));
        }
        *OUT(k) = add_i(middle, side);
        *OUT(radix - k) = sub_i(middle, side);
    }
}

/* A radix of 0 stands for one that has no butterfly of its own. */
INLINE void butterfly(const legs *at, int radix, const fft_pass *pass) {
    if (radix == 2) {
        cvec a = IN(0), b = IN(1);
        *OUT(0) = add(a, b), *OUT(1) = sub(a, b);
    }
    if (radix == 3) dft3(IN(0), IN(1), IN(2), OUT(0), OUT(1), OUT(2));
    if (radix == 4) dft4(IN(0), IN(1), IN(2), IN(3), OUT(0), OUT(1), OUT(2), OUT(3));
    if (radix == 5) dft5(IN(0), IN(1), IN(2), IN(3), IN(4), OUT(0), OUT(1), OUT(2), OUT(3), OUT(4));
    if (radix == 7) butterfly_odd(at, 7, pass->roots);
    if (radix == 8) butterfly8(at);
    if (radix == 10) butterfly10(at);
    if (radix == 0) butterfly_odd(at, pass->radix, pass->roots);
}

#undef IN
#undef OUT

INLINE void pass_of_radix(int known_radix, const fft_pass *pass, cvec *z, int64_t size, const pair *taper, vec mean,
                          lookahead *ahead) {
    const int64_t radix = known_radix ? known_radix : pass->radix, span = pass->span;
    uint64_t progress = ahead->progress;
    if (taper) {
        for (int64_t i = 0; i < size; i += radix) {
            progress = fetch_ahead(ahead, progress, known_radix);
            butterfly(&(legs){z + i, 1, TAPERED, taper + i, mean}, known_radix, pass);
        }
    } else {
        for (cvec *end = z + size; z < end; z += radix * span) {
            progress = fetch_ahead(ahead, progress, known_radix);
            butterfly(&(legs){z, span, AS_IS, NULL, mean}, known_radix, pass);
            const pair *twiddles = pass->twiddles;
            for (int64_t j = 1; j < span; j++) {
                progress = fetch_ahead(ahead, progress, known_radix);
                butterfly(&(legs){z + j, span, TWIDDLED, twiddles += radix - 1, mean}, known_radix, pass);
            }
        }
    }
    ahead->progress = progress;
}

NOINLINE void run_pass(const fft_pass *pass, cvec *z, int64_t size, const pair *taper, const vec *mean,
                       lookahead *ahead) {
    switch (pass->radix) {
    case 2: pass_of_radix(2, pass, z, size, taper, *mean, ahead); break;
    case 3: pass_of_radix(3, pass, z, size, taper, *mean, ahead); break;
    case 4: pass_of_radix(4, pass, z, size, taper, *mean, ahead); break;
    case 5: pass_of_radix(5, pass, z, size, taper, *mean, ahead); break;
    case 7: pass_of_radix(7, pass, z, size, taper, *mean, ahead); break;
    case 8: pass_of_radix(8, pass, z, size, taper, *mean, ahead); break;
    case 10: pass_of_radix(10, pass, z, size, taper, *mean, ahead); break;
    default: pass_of_radix(0, pass, z, size, taper, *mean, ahead);
    }
}

/* Runs passes 0 to `top`. With a taper, the first also removes the mean and applies the window. */
static void run_passes(const fft_pass *passes, int top, cvec *z, const pair *taper, const vec *mean, lookahead *ahead) {
    int64_t span = passes[top].span, size = span * passes[top].radix;
    if (top > 0 && size * (int64_t)sizeof(cvec) > CACHED_BYTES) {
        for (int64_t i = 0; i < size; i += span)
            run_passes(passes, top - 1, z + i, taper ? taper + i : NULL, mean, ahead);
        run_pass(&passes[top], z, size, NULL, mean, ahead);
    } else {
        for (int p = 0; p <= top; p++) run_pass(&passes[p], z, size, p == 0 ? taper : NULL, mean, ahead);
    }
}

static void fft(const fft_plan *plan, void *z) {
    vec no_mean = {0};
    lookahead stay = {.reads = {(uintptr_t)z}, .writes = {(uintptr_t)z}};
    run_passes(plan->passes, plan->pass_count - 1, z, NULL, &no_mean, &stay);
}
