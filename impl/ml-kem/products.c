/* Products of spectra. Here an operand is its spectrum times 2^16, which the reduction of each
 * product takes out again, and a sum is a plain spectrum. */
#include "fq.h"
#include "kernels.h"
#include "pack12.h"
#include "roots.h"

#ifndef MLKEM_NATIVE_PREPARE
void mlkem_prepare(mlkem_operand *b, const mlkem_poly *p)
{
    for (unsigned i = 0; i < MLKEM_N; i++)
        b->poly.c[i] = (int16_t)fq_mul(p->c[i], FQ_FACTOR(FQ_R));
}
#endif

#ifndef MLKEM_NATIVE_WIDEN
void mlkem_widen(mlkem_sum *sum)
{
    for (unsigned i = 0; i < MLKEM_N; i++)
        sum->poly.c[i] = (int16_t)fq_shrink(sum->poly.c[i]);
}
#endif

#ifndef MLKEM_NATIVE_MUL_ADD
/* sum += (a0 + a1 X) (b0 + b1 X) mod (X^2 - gamma). Each new term is at most
 * 1664.5 + 2 * 4095 * FQ_BOUND / 2^16 < 1977, so a whole sum is within FQ_BOUND + 1976 k. */
static inline void add_pair(int16_t sum[2], const int16_t a[2], const int16_t b[2], int gamma)
{
    const int a0 = a[0], a1 = a[1], b0 = b[0], b1 = b[1];
    sum[0] = (int16_t)(sum[0] + fq_reduce(mul_wide(a0, b0) + mul_wide(a1, fq_mul(b1, gamma))));
    sum[1] = (int16_t)(sum[1] + fq_reduce(mul_wide(a0, b1) + mul_wide(a1, b0)));
}

void mlkem_mul_add(mlkem_sum *sum, const mlkem_operand *b, const int16_t *a, size_t first,
                   size_t count)
{
    MLKEM_ROLLED
    for (size_t i = first; i < first + count; i += 4, a += 4) {
        const int gamma = root(64 + (unsigned)i / 4);
        add_pair(sum->poly.c + i, a, b->poly.c + i, gamma);
        add_pair(sum->poly.c + i + 2, a + 2, b->poly.c + i + 2, -gamma);
    }
}
#endif

#ifndef MLKEM_NATIVE_NARROW
void mlkem_narrow(mlkem_sum *sum)
{
    if (MLKEM_PRODUCT_BOUND < FQ_BOUND + 1976 * MLKEM_K)
        mlkem_freeze(&sum->poly);
}
#endif

#if !defined(MLKEM_NATIVE_MUL_PACKED) && !defined(MLKEM_ROOMY)
#define PIECE 32

void mlkem_mul_packed(mlkem_sum *sum, const mlkem_operand *b, const uint8_t a[MLKEM_PACKED_BYTES])
{
    int16_t piece[PIECE] MLKEM_ALIGNED;
    for (size_t first = 0; first < MLKEM_N; first += PIECE, a += PIECE / 2 * 3) {
        unpack12(piece, a, PIECE);
        mlkem_mul_add(sum, b, piece, first, PIECE);
    }
    mlkem_wipe(piece, sizeof piece);
}
#endif

#if !defined(MLKEM_NATIVE_DOT) && defined(MLKEM_ROOMY)
void mlkem_dot(mlkem_sum *sum, const mlkem_operand *b, const mlkem_poly *a, size_t terms)
{
    mlkem_wipe(sum, sizeof *sum);
    for (size_t j = 0; j < terms; j++)
        mlkem_mul_add(sum, &b[j], a[j].c, 0, MLKEM_N);
    mlkem_narrow(sum);
}
#endif
