/* The seam: every function that a target may replace, with its contract.
 *
 * Defining MLKEM_NATIVE_<NAME> removes the C mlkem_<name>, and the target links its own. Kernels
 * call nothing. Steps are short sequences of kernels, to be replaced where fusing them pays.
 * docs/ml-kem.md says which of them each flow runs.
 *
 * Unless a contract says otherwise:
 * - A coefficient stands for its residue mod q. "Any" is any int16_t; "canonical" is [0, q). The
 *   bounds with names are those of params.h, on the absolute value, and inclusive.
 * - A *spectrum* is a polynomial in the NTT domain. It has no scale factor, and the order of FIPS
 *   203 unless the target defines MLKEM_NATIVE_ORDER. Bytes always have the standard's order.
 * - Whole polynomials and structures are MLKEM_ALIGNED. Pointers to bytes may be odd, and no access
 *   may leave their buffer. Arguments do not overlap.
 * - All data is secret, except pk, rho and the matrix. */
#ifndef MLKEM_KERNELS_H
#define MLKEM_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#include "../keccak/keccak.h"
#include "params.h"

/* Before a loop whose count is public but varies. Unrolled, it would gain exits that few inputs or
 * none take, and a constant-time check could not tell that they are harmless. */
#ifdef __clang__
#define MLKEM_ROLLED _Pragma("clang loop unroll(disable)")
#else
#define MLKEM_ROLLED
#endif

/* The widest alignment that the stack has for free: 8 on Cortex-M, 16 on AArch64, 1 on AVR. */
#define MLKEM_ALIGNED __attribute__((aligned(__BIGGEST_ALIGNMENT__)))

typedef struct {
    int16_t c[MLKEM_N] MLKEM_ALIGNED;
} mlkem_poly;

/* A spectrum that is ready to be multiplied many times. Its form is private to the product
 * kernels: scaled, reordered, or with its products by the roots cached beside it. */
typedef union {
    mlkem_poly poly; /* before mlkem_prepare */
    uint8_t bytes[MLKEM_OPERAND_BYTES];
} mlkem_operand;

/* A sum of up to k products and one spectrum. Its form is private too, and may be 32 bits wide and
 * unreduced, but zero bytes must stand for zero. */
typedef union {
    mlkem_poly poly; /* before mlkem_widen, and after mlkem_narrow */
    uint8_t bytes[MLKEM_SUM_BYTES];
} mlkem_sum;

/* Memory that a step may use as it likes. The operation wipes it, once. */
typedef struct {
    keccak_sponge sponge; /* at offset 0, as is its state */
    union {
        int16_t c[MLKEM_GRANULE + MLKEM_CANDIDATES] MLKEM_ALIGNED;
        uint8_t bytes[2 * (MLKEM_GRANULE + MLKEM_CANDIDATES)];
    } buffer;
} mlkem_scratch;

/* ---- Kernels: transforms ---- */

/* p = NTT(p).  In: |p| < q.  Out: a spectrum, MLKEM_NTT_BOUND. */
void mlkem_ntt(mlkem_poly *p);
/* p = NTT^-1(p), with its factor 1/128.  In: a spectrum, MLKEM_PRODUCT_BOUND, or canonical.
 * Out: MLKEM_INTT_BOUND. */
void mlkem_intt(mlkem_poly *p);
/* In: any.  Out: canonical. */
void mlkem_freeze(mlkem_poly *p);
/* p += e, without reduction. The caller sees to it that the result fits. Roomy flow only. */
void mlkem_add(mlkem_poly *p, const mlkem_poly *e);

/* A target with its own order of a spectrum supplies these two permutations, and replaces ntt,
 * intt, pack, unpack and the products. The KEM calls them only in the C mlkem_matrix. */
#ifdef MLKEM_NATIVE_ORDER
void mlkem_to_standard(mlkem_poly *p);
void mlkem_from_standard(mlkem_poly *p);
#else
static inline void mlkem_to_standard(mlkem_poly *p)
{
    (void)p;
}

static inline void mlkem_from_standard(mlkem_poly *p)
{
    (void)p;
}
#endif

/* ---- Kernels: products. These four share the private forms, so replace them together. ---- */

/* b = p.  In: a spectrum, MLKEM_NTT_BOUND, or canonical. `p` may be &b->poly. */
void mlkem_prepare(mlkem_operand *b, const mlkem_poly *p);
/* sum = sum->poly.  In: a spectrum, MLKEM_NTT_BOUND. Small flow only. */
void mlkem_widen(mlkem_sum *sum);
/* sum += a * b, at the `count` places from `first` in the standard's order: both are multiples of
 * MLKEM_GRANULE, and count > 0. a[0] belongs to place `first`.  In: 0 <= a < 2^12, aligned.
 * Only the C steps mul_uniform, mul_packed and dot call it. */
void mlkem_mul_add(mlkem_sum *sum, const mlkem_operand *b, const int16_t *a, size_t first,
                   size_t count);
/* sum->poly = sum.  Out: a spectrum, MLKEM_PRODUCT_BOUND. */
void mlkem_narrow(mlkem_sum *sum);

/* ---- Kernels: sampling ---- */

/* Copy the block's 12-bit numbers that are below q to `out`, and return how many. It may stop once
 * it has `wanted` > 0, and may write anything to the rest of out[0..MLKEM_CANDIDATES). `out` is
 * 2-byte aligned, and `block` 8-byte aligned where the stack is. The block may lie in the same
 * buffer, 56 bytes or more after `out`: go upwards, and read before writing. All is public. */
size_t mlkem_reject(int16_t *out, const uint8_t block[KECCAK_SHAKE128_RATE], size_t wanted);
/* p = SamplePolyCBD_2(in), p = SamplePolyCBD_3(in) and p += SamplePolyCBD_2(in), as signed numbers
 * without reduction. `in` is MLKEM_ALIGNED. Only ML-KEM-512 needs cbd3. */
void mlkem_cbd2(mlkem_poly *p, const uint8_t in[128]);
void mlkem_cbd3(mlkem_poly *p, const uint8_t in[192]);
void mlkem_cbd2_add(mlkem_poly *p, const uint8_t in[128]);

/* ---- Kernels: bytes ---- */

/* out = ByteEncode_12(p mod q).  In: a spectrum, any. */
void mlkem_pack(uint8_t out[MLKEM_PACKED_BYTES], const mlkem_poly *p);
/* p = the 12-bit numbers of `in`, not reduced.  Out: a spectrum, [0, 2^12).
 * The small flow calls it only if MLKEM_SLOTS < k. */
void mlkem_unpack(mlkem_poly *p, const uint8_t in[MLKEM_PACKED_BYTES]);
/* Zero if all k n of the 12-bit numbers are below q, and otherwise not. They are public. */
unsigned mlkem_out_of_range(const uint8_t in[MLKEM_VECTOR_BYTES]);

/* out = ByteEncode_d(Compress_d(p mod q)), for d = du and dv.  In: MLKEM_COMPRESS_BOUND.
 * `out` may be p itself: go upwards, and read before writing. */
void mlkem_compress_u(uint8_t out[MLKEM_U_BYTES], const mlkem_poly *p);
void mlkem_compress_v(uint8_t out[MLKEM_V_BYTES], const mlkem_poly *p);
/* p = Decompress_du(ByteDecode_du(in)).  Out: |p| < q. */
void mlkem_decompress_u(mlkem_poly *p, const uint8_t in[MLKEM_U_BYTES]);
/* p += 1665 where m has a one, without reduction.  In: MLKEM_INTT_BOUND + 2. */
void mlkem_add_message(mlkem_poly *p, const uint8_t m[MLKEM_SEED_BYTES]);
/* m = ByteEncode_1(Compress_1(Decompress_dv(ByteDecode_dv(v)) - p)).  In: MLKEM_INTT_BOUND. */
void mlkem_decode(uint8_t m[MLKEM_SEED_BYTES], const mlkem_poly *p, const uint8_t v[MLKEM_V_BYTES]);

/* Zero if the strings are equal, and otherwise not. `ours` is MLKEM_ALIGNED. Here and in the wipe,
 * `bytes` is a positive multiple of 32. */
unsigned mlkem_differ(const uint8_t *theirs, const uint8_t *ours, size_t bytes);
/* Zero the bytes at p, which is MLKEM_ALIGNED. */
void mlkem_wipe(void *p, size_t bytes);

/* ---- Steps of both flows ---- */

/* Zero if compress_u or compress_v would write these bytes, and otherwise not. May destroy p. */
unsigned mlkem_compare_u(const uint8_t in[MLKEM_U_BYTES], mlkem_poly *p);
unsigned mlkem_compare_v(const uint8_t in[MLKEM_V_BYTES], mlkem_poly *p);

/* ---- Steps of the small flow, which never holds a whole entry of the matrix ---- */

/* sum += SampleNTT * b, where scratch->sponge.state is what keccak_shake128_absorb left. */
void mlkem_mul_uniform(mlkem_sum *sum, const mlkem_operand *b, mlkem_scratch *scratch);
/* sum += ByteDecode_12(a) * b. The numbers in `a` may be q and above, and may be secret. */
void mlkem_mul_packed(mlkem_sum *sum, const mlkem_operand *b, const uint8_t a[MLKEM_PACKED_BYTES]);
/* p = SamplePolyCBD_eta1(PRF(seed, nonce)), and p += SamplePolyCBD_2(PRF(seed, nonce)). */
void mlkem_noise(mlkem_poly *p, const uint8_t seed[MLKEM_SEED_BYTES], unsigned nonce,
                 mlkem_scratch *scratch);
void mlkem_add_noise(mlkem_poly *p, const uint8_t seed[MLKEM_SEED_BYTES], unsigned nonce,
                     mlkem_scratch *scratch);

/* ---- Steps of the roomy flow (MLKEM_ROOMY), whose hashes can run side by side ---- */

/* a[k i + j] = SampleNTT(rho, j, i), or with `transposed` SampleNTT(rho, i, j).
 * Out: spectra, canonical. */
void mlkem_matrix(mlkem_poly a[MLKEM_K * MLKEM_K], const uint8_t rho[MLKEM_SEED_BYTES],
                  unsigned transposed, mlkem_scratch *scratch);
/* p[i] = SamplePolyCBD_eta(PRF(seed, i)) for i < count; eta is eta1 for i < with_eta1, and then 2.
 * (with_eta1, count) is (2 k, 2 k) or (k, 2 k + 1). */
void mlkem_noise_batch(mlkem_poly *p, const uint8_t seed[MLKEM_SEED_BYTES], unsigned with_eta1,
                       unsigned count, mlkem_scratch *scratch);
/* sum->poly = a[0] * b[0] + ... for `terms` terms: k in the KEM, and 1 in the lab's `basemul`.
 * In: spectra, 0 <= a < 2^12, which may be secret.  Out: a spectrum, MLKEM_PRODUCT_BOUND.
 * A target that replaces this and mlkem_prepare needs no other product. */
void mlkem_dot(mlkem_sum *sum, const mlkem_operand *b, const mlkem_poly *a, size_t terms);

/* ---- The lab's operations: canonical, and in the standard's order, on every target ---- */

void mlkem_poly_ntt(mlkem_poly *p);
void mlkem_poly_intt(mlkem_poly *p);
/* r = MultiplyNTTs(ByteDecode_12(a), b), as decryption computes it. */
void mlkem_poly_basemul(mlkem_poly *r, const uint8_t a[MLKEM_PACKED_BYTES], const mlkem_poly *b);

#endif
