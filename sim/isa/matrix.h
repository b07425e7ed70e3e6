/* What the mnemonic of a matrix instruction says. matrix.c explains the terms. */
#ifndef GAIA_SIM_ISA_MATRIX_H
#define GAIA_SIM_ISA_MATRIX_H

#include <stdbool.h>
#include <stddef.h>

enum element {
    F32,
    XF32, /* a float of which only 10 bits of fraction count */
    F64,
    F16,
    BF16,
    FP8, /* these five are in the order of enum small_format */
    BF8,
    FP6,
    BF6,
    FP4,
    ANY_SMALL, /* cbsz and blgp choose among those five, for A and B */
    I32,
    I8,
    IU8,
    IU4,
};

struct matrix {
    enum {
        MFMA,
        SMFMAC,
        WMMA,
        SWMMAC
    } family;
    enum element d, a, b;
    size_t size, depth, blocks;
    bool is_scaled;

    /* The rest is filled in from a decoded instruction. */
    size_t items;   /* of A and of B in a lane; a sparse A stores half of them */
    size_t results; /* in a lane */
    unsigned size_bits;
    bool is_sparse;
    bool packs_results; /* two to a register */
};

bool matrix_parse(const char *name, struct matrix *form);

#endif
