/* Everything here comes from the public seed, so it may branch. */
#include "parse.h"

#ifndef NEWHOPE_NATIVE_REJECT
size_t newhope_reject(uint16_t out[NEWHOPE_REJECT_ROOM], const uint8_t block[KECCAK_SHAKE128_RATE])
{
    size_t count = 0;
    for (unsigned i = 0; i < KECCAK_SHAKE128_RATE; i += 2) {
        const unsigned number = block[i] | (unsigned)block[i + 1] << 8;
        if (number < 5u * NEWHOPE_Q)
            out[count++] = (uint16_t)number;
    }
    return count;
}
#endif

static size_t whole_granules(size_t count)
{
    return count / NEWHOPE_GRANULE * NEWHOPE_GRANULE;
}

void newhope_parse_start(newhope_parser *parser, const uint8_t rho[32])
{
    keccak_shake128_absorb(&parser->shake, rho, NEWHOPE_SEED_BYTES);
    parser->held = 0;
    parser->given = 0;
}

size_t newhope_parse_next(newhope_parser *parser, size_t limit)
{
    size_t held = parser->held - parser->given;
    if (held > 0)
        newhope_copy(parser->a, parser->a + parser->given,
                     sizeof parser->a[0] * whole_granules(held + NEWHOPE_GRANULE - 1));
    /* `limit` is at least one granule, so it never cuts so small a batch short. */
    while (held < NEWHOPE_PARSE_BATCH && (NEWHOPE_PARSE_BATCH == NEWHOPE_GRANULE || held < limit)) {
        keccak_shake128_squeeze(parser->block, &parser->shake);
        held += newhope_reject(parser->a + held, parser->block);
    }
    parser->held = held;
    parser->given = held < limit ? whole_granules(held) : limit;
    return parser->given;
}
