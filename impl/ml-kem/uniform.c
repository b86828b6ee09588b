/* The public matrix, by rejection sampling. */
#include <string.h>

#include "kernels.h"
#include "pack12.h"

#ifndef MLKEM_NATIVE_REJECT
size_t mlkem_reject(int16_t *out, const uint8_t block[KECCAK_SHAKE128_RATE], size_t wanted)
{
    size_t count = 0;
    MLKEM_ROLLED
    for (const uint8_t *in = block; in < block + KECCAK_SHAKE128_RATE && count < wanted; in += 3) {
        const unsigned x = first12(in), y = second12(in);
        if (x < MLKEM_Q)
            out[count++] = (int16_t)x;
        if (y < MLKEM_Q)
            out[count++] = (int16_t)y;
    }
    return count;
}
#endif

/* Squeeze a block into the end of the buffer, and put its coefficients after the `held` < 8 at the
 * start. That leaves 72 - 2 held > 56 bytes between the two. Returns how many there are in all, but
 * no more than `missing`. */
static inline size_t sample_block(mlkem_scratch *scratch, size_t held, size_t missing)
{
    uint8_t *block = scratch->buffer.bytes + sizeof scratch->buffer.bytes - KECCAK_SHAKE128_RATE;
    keccak_shake128_squeeze(block, &scratch->sponge.state);
    held += mlkem_reject(scratch->buffer.c + held, block, missing - held);
    return held < missing ? held : missing;
}

#if !defined(MLKEM_NATIVE_MUL_UNIFORM) && !defined(MLKEM_ROOMY)
void mlkem_mul_uniform(mlkem_sum *sum, const mlkem_operand *b, mlkem_scratch *scratch)
{
    int16_t *a = scratch->buffer.c;
    for (size_t done = 0, held = 0; done < MLKEM_N;) {
        held = sample_block(scratch, held, MLKEM_N - done);
        const size_t count = held - held % MLKEM_GRANULE;
        if (count > 0)
            mlkem_mul_add(sum, b, a, done, count);
        done += count;
        held -= count;
        MLKEM_ROLLED
        for (size_t i = 0; i < held; i++)
            a[i] = a[count + i];
    }
}
#endif

#if !defined(MLKEM_NATIVE_MATRIX) && defined(MLKEM_ROOMY)
void mlkem_matrix(mlkem_poly a[MLKEM_K * MLKEM_K], const uint8_t rho[MLKEM_SEED_BYTES],
                  unsigned transposed, mlkem_scratch *scratch)
{
    uint8_t seed[MLKEM_SEED_BYTES + 2];
    memcpy(seed, rho, MLKEM_SEED_BYTES);
    for (uint8_t i = 0; i < MLKEM_K; i++) {
        for (uint8_t j = 0; j < MLKEM_K; j++, a++) {
            seed[MLKEM_SEED_BYTES] = transposed ? i : j;
            seed[MLKEM_SEED_BYTES + 1] = transposed ? j : i;
            keccak_shake128_absorb(&scratch->sponge.state, seed, sizeof seed);
            for (size_t done = 0; done < MLKEM_N;) {
                const size_t count = sample_block(scratch, 0, MLKEM_N - done);
                memcpy(a->c + done, scratch->buffer.c, count * sizeof a->c[0]);
                done += count;
            }
            mlkem_from_standard(a);
        }
    }
}
#endif
