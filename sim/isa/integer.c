/* Vector integer instructions of 32 and 64 bits, moves and selection. */
#include "sim/isa/alu.h"

INLINE uint32_t u24(uint32_t value)
{
    return value & 0xffffff;
}

INLINE int32_t i24(uint32_t value)
{
    return (int32_t)(value << 8) >> 8;
}

INLINE int64_t saturate_i32(int64_t value)
{
    return CLAMP(value, INT32_MIN, INT32_MAX);
}

INLINE int32_t signed_field(int32_t value, uint32_t width)
{
    uint32_t rest = (32 - width) & 31;
    return width ? (int32_t)((uint32_t)value << rest) >> rest : 0;
}

INLINE uint32_t count_bits(uint32_t value)
{
    return (uint32_t)__builtin_popcount(value);
}

/* Selectors 0 to 7 pick a byte, 8 to 11 spread the sign of a 16-bit word, 12 gives 0. */
INLINE uint32_t permute_bytes(uint64_t bytes, uint32_t selectors)
{
    uint32_t result = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        uint64_t selector = selectors >> shift & 0xff;
        uint64_t picked = bytes >> (selector & 7) * 8;
        uint64_t sign = -(bytes >> ((selector & 3) * 16 + 15) & 1);
        uint64_t fixed = selector == 12 ? 0 : 0xff;
        uint64_t byte = selector < 8 ? picked : selector < 12 ? sign : fixed;
        result |= (uint32_t)(byte & 0xff) << shift;
    }
    return result;
}

INLINE uint32_t sum_differences(uint32_t a, uint32_t b, unsigned width, bool skip_zeros)
{
    uint32_t sum = 0;
    for (unsigned shift = 0; shift < 32; shift += width) {
        uint32_t left = a >> shift & (uint32_t)low_bits(width);
        uint32_t right = b >> shift & (uint32_t)low_bits(width);
        sum += skip_zeros && !right ? 0 : MAX(left, right) - MIN(left, right);
    }
    return sum;
}

/* Four sums of 16 bits, each with the window on `a` one byte further. */
static uint64_t slide_differences(uint64_t a, uint32_t b, uint64_t sums, bool skip_zeros)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; i++)
        result |= ((sum_differences((uint32_t)(a >> 8 * i), b, 8, skip_zeros) + (sums >> 16 * i)) &
                   0xffff)
                  << 16 * i;
    return result;
}

/* Bit 4a + 2b + c of the table is the result for those bits of the sources. */
INLINE uint32_t look_up_bits(uint64_t table, uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t result = 0;
    UNROLLED
    for (unsigned row = 0; row < 8; row++)
        result |= -(uint32_t)(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) &
                  (row & 1 ? c : ~c);
    return result;
}

static bool take_truth_table(struct inst *inst)
{
    inst->arg = inst->mods.bitop3;
    return true;
}

#define ALU ALU_DEFINE
#include "sim/isa/integer.def"
#undef ALU

ALU_DEFINE(any_logic, "", u, u, u, u, look_up_bits(mask, a, b, c))
ALU_DEFINE(move, "", u, u, _, _, a)
ALU_DEFINE(move_wide, "", U, U, _, _, a)
ALU_VECTORS(choose, LOW(d) = VECTOR_CHOOSE(in, b, a))
ALU_VECTORS(add, LOW(d) = a + b; out = a + b < a)
ALU_VECTORS(subtract, LOW(d) = a - b; out = a < b)
ALU_MASKED(add_clamped, u, u, _, d[i] = a + MIN(b, ~a); out = a + b < a)
ALU_MASKED(subtract_clamped, u, u, _, d[i] = a - MIN(a, b); out = a < b)
ALU_VECTORS(add_carry, u32x8 sum = a + b - in; LOW(d) = sum;
            out = (i32x8)((a & b) | ((a | b) & ~sum)) >> 31)
ALU_VECTORS(subtract_borrow, u32x8 rest = a - b + in; LOW(d) = rest;
            out = (i32x8)((~a & b) | ((~a | b) & rest)) >> 31)

/* Shifts of 64 bits work on the two rows as they are. A count of 32 or more is `far`. */
#define SHIFT(name, step)                                                                         \
    ALU_VECTORS(name, u32x8 high = HIGH(y); u32x8 n = a & 31; i32x8 far = (i32x8)(a << 26) >> 31; \
                step)
#define SHIFT_RIGHT(name, shifted_high, fill)                                              \
    SHIFT(name, LOW(d) = VECTOR_CHOOSE(far, shifted_high, b >> n | high << 1 << (31 - n)); \
          HIGH(d) = VECTOR_CHOOSE(far, fill, shifted_high))

SHIFT(shift_left, LOW(d) = b << n & ~(u32x8)far;
      HIGH(d) = VECTOR_CHOOSE(far, b << n, high << n | b >> 1 >> (31 - n)))
SHIFT_RIGHT(shift_right, high >> n, VECTOR_OF(0))
SHIFT_RIGHT(shift_signed, (u32x8)((i32x8)high >> (i32x8)n), (u32x8)((i32x8)high >> 31))
ALU_VECTORS(shift_and_add, u32x8 n = b & 7; u32x8 low = (a << n) + LOW(z);
            u32x8 high = (HIGH(x) << n | a >> 1 >> (31 - n)) + HIGH(z) - (u32x8)(low < LOW(z));
            LOW(d) = low; HIGH(d) = high)

ALU_VECTORS(mad_unsigned, u32x8 even = (u32x8)(((u64x4)a & UINT32_MAX) * ((u64x4)b & UINT32_MAX));
            u32x8 odd = (u32x8)(((u64x4)a >> 32) * ((u64x4)b >> 32));
            u32x8 low = VECTOR_SHUFFLE(even, odd, 0, 8, 2, 10, 4, 12, 6, 14) + LOW(z);
            u32x8 high = VECTOR_SHUFFLE(even, odd, 1, 9, 3, 11, 5, 13, 7, 15) -
                         (u32x8)(low < LOW(z)) + HIGH(z);
            out = high < HIGH(z); LOW(d) = low; HIGH(d) = high)

/* The mask is bit 64 of the signed sum. */
ALU_MASKED(mad_signed, i, i, U, uint64_t product = (uint64_t)((int64_t)a * b);
           PUT_U(d, i, product + c); out = (uint32_t)((product ^ c) >> 63) ^ (product + c < c))

#define ALU ALU_ROW
const struct isa_op isa_integer_ops[] = {
#include "sim/isa/integer.def"
    {"v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32 v_accvgpr_read "
     "v_accvgpr_write v_movrels_b32 v_movreld_b32 v_movrelsd_b32",
     "u=u", move, .class = CLASS_MOVE},
    {"v_mov_b64", "U=U", move_wide, .class = CLASS_MOVE},
    {"v_bitop3_b32", "u=uuu", any_logic, .prepare = take_truth_table},
    {"^v_bitop3_b16", "s=sss", any_logic, .prepare = take_truth_table},
    {"v_lshlrev_b64", "U=uU", shift_left},
    {"v_lshrrev_b64", "U=uU", shift_right},
    {"v_ashrrev_i64", "I=uI", shift_signed},
    {"v_lshl_add_u64", "U=UuU", shift_and_add},
    {"v_cndmask_b32", "u=uum", choose, .class = CLASS_SELECT},
    {"v_add_co_u32", "um=uu", add},
    {"v_sub_co_u32 ~v_subrev_co_u32", "um=uu", subtract},
    {"v_add_co_u32_clamp", "um=uu", add_clamped},
    {"v_sub_co_u32_clamp ~v_subrev_co_u32_clamp", "um=uu", subtract_clamped},
    {"v_addc_co_u32 v_add_co_ci_u32", "um=uum", add_carry},
    {"v_subb_co_u32 v_sub_co_ci_u32 ~v_subbrev_co_u32 ~v_subrev_co_ci_u32", "um=uum",
     subtract_borrow},
    {"v_mad_u64_u32 v_mad_co_u64_u32", "Um=uuU", mad_unsigned},
    {"v_mad_i64_i32 v_mad_co_i64_i32", "Im=iiI", mad_signed},
    {0},
};
