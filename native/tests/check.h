/* What the C tests share. Buffers are of exactly the size that the header asks for, so a sanitizer sees any overrun. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))

/* Seeded, and the same on every system. */
int64_t random_below(int64_t limit);
double *new_doubles(int64_t count);
/* Adds results to the digest that is printed at the end, for comparison between machines. */
void digest(const double *values, int64_t count);
void check_parser(void);
