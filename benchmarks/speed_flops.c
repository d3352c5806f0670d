/* The most arithmetic that a core can do without fused multiply-adds:
 * independent sums and products in registers. */
#if LANES == 1
typedef double vec;
#else
typedef double vec __attribute__((vector_size(8 * LANES)));
#endif

/* Fourteen chains and one constant fit AVX2's sixteen registers. */
#define CHAINS 7
#define TURNS 2000000

static volatile double one = 1;
static volatile vec result;

/* Returns the number of operations done. */
int spin(void) {
  vec sums[CHAINS], products[CHAINS], step = (vec){0} + one;
  for (int i = 0; i < CHAINS; i++)
    sums[i] = step * one, products[i] = step * one;
  for (int turn = 0; turn < TURNS; turn++) {
#pragma GCC unroll 7
    for (int i = 0; i < CHAINS; i++)
      sums[i] += step, products[i] *= step;
  }
  for (int i = 0; i < CHAINS; i++)
    result = sums[i] + products[i];
  return 2 * CHAINS * LANES * TURNS;
}
