/* Conversions to and from bfloat16 and the floats of 8, 6 and 4 bits. */

#include "sim/isa/alu.h"
#include "sim/isa/scan.h"
#include "sim/isa/small_float.h"

#define NEAREST (-1.0)

/* `dither`, from 0 to 1, is added to what is then cut off; or it is NEAREST. */
static uint32_t small_bits(double value, enum small_format format, double dither)
{
    struct small_float f = small_floats[format];
    uint32_t sign_bit = 1U << (f.bits - 1);
    uint32_t sign = signbit(value) ? sign_bit : 0;
    if (!isfinite(value))
        return (isnan(value) ? f.nan : f.overflow) | sign;
    double units = ldexp(fabs(value), f.bias + f.fraction - 1);
    int doublings = MAX(f64_frexp_power(units) - 1 - f.fraction, 0);
    units = ldexp(units, -doublings);
    uint32_t magnitude =
        (uint32_t)(dither < 0 ? rint(units) : units + dither) + ((uint32_t)doublings << f.fraction);
    if (magnitude > f.largest)
        return f.overflow | sign;
    return magnitude || f.nan != sign_bit ? magnitude | sign : 0;
}

static double dither_of(uint32_t random)
{
    return random * 0x1p-32;
}

static uint32_t next_random(uint32_t random)
{
    return random << 1 ^ (random >> 31) * 197;
}

/* `mask` is the format. */
ALU_DEFINE(widen_one, "", f, u, _, _, small_from_bits(a, mask))
ALU_DEFINE(widen_two, "", U, u, _, _,
           f32_bits(small_from_bits(a, mask)) | (uint64_t)f32_bits(small_from_bits(a >> 8, mask))
                                                    << 32)
ALU_DEFINE(narrow_two, "", s, f, f, _,
           small_bits(a, mask, NEAREST) | small_bits(b, mask, NEAREST) << 8)
ALU_DEFINE(narrow_at_random, "", s, f, u, _, small_bits(a, mask, dither_of(b)))
ALU_DEFINE(from_bfloat, "", f, s, _, _, bf16_from_bits(a))
ALU_DEFINE(to_two_bfloats, "", u, f, f, _, bf16_bits(a) | bf16_bits(b) << 16)
ALU_DEFINE(step_random, "", u, u, _, _, next_random(a))

static bool choose_format(struct inst *inst)
{
    inst->arg = small_format_on(inst->family, inst->arg);
    return true;
}

static bool choose_source_byte(struct inst *inst)
{
    if (inst->mods.byte_sel)
        inst->src[0].part = (uint8_t)(PART_BYTE_0 + inst->mods.byte_sel % 4);
    return alu_prepare(inst, 0) && choose_format(inst);
}

static bool choose_result_byte(struct inst *inst)
{
    inst->dst[0].part = (uint8_t)(PART_BYTE_0 + (inst->mods.op_sel >> 2 | inst->mods.byte_sel) % 4);
    return choose_format(inst);
}

#define FLOAT8(name, format)                                                                       \
    {"v_cvt_f32_" name, "f=u", widen_one, .arg = (format), .prepare = choose_source_byte},         \
        {"v_cvt_pk_f32_" name, "U=s", widen_two, .arg = (format), .prepare = choose_format},       \
        {"^v_cvt_pk_" name "_f32", "s=ff", narrow_two, .arg = (format), .prepare = choose_format}, \
    {                                                                                              \
        "^v_cvt_sr_" name "_f32", "s=fu", narrow_at_random, .arg = (format),                       \
                                                            .prepare = choose_result_byte          \
    }

const struct isa_op isa_convert_ops[] = {
    FLOAT8("fp8", SMALL_FP8),
    FLOAT8("bf8", SMALL_BF8),
    {"^v_cvt_sr_f16_f32", "s=fu", narrow_at_random, .arg = SMALL_F16},
    {"^v_cvt_sr_bf16_f32", "s=fu", narrow_at_random, .arg = SMALL_BF16},
    {"v_cvt_f32_bf16", "f=s", from_bfloat},
    {"v_cvt_pk_bf16_f32", "u=ff", to_two_bfloats},
    {"v_prng_b32", "u=u", step_random},
    {0},
};

#define SMALL_NAMES "fp8 bf8 fp6 bf6 fp4"
#define WIDE_NAMES "f32 f16 bf16"

enum wide_format {
    WIDE_F32,
    WIDE_F16,
    WIDE_BF16,
};

/* A conversion with a scale, which is its last source. It is kept in inst->arg. */
union scaled {
    struct {
        unsigned small : 4; /* enum small_format */
        unsigned wide : 2;  /* enum wide_format */
        unsigned count : 6; /* of elements in a lane */
        unsigned widens : 1;
        unsigned is_random : 1;  /* the second source dithers the rounding */
        unsigned alternates : 1; /* the elements come from two sources in turn */
    };
    uint32_t arg;
};

static unsigned wide_bits(union scaled form)
{
    return form.wide == WIDE_F32 ? 32 : 16;
}

/* In all of the result, and in all of one source. */
static unsigned result_bits(union scaled form)
{
    return form.count * (form.widens ? wide_bits(form) : small_floats[form.small].bits);
}

static unsigned source_bits(union scaled form)
{
    return form.count * (form.widens ? small_floats[form.small].bits : wide_bits(form)) >>
           form.alternates;
}

static uint32_t get_bits(const struct wave *wave, const struct operand *operand, size_t lane,
                         unsigned first, unsigned count)
{
    if (operand->kind != OPERAND_VGPR)
        return (uint32_t)(wave_scalar(wave, operand) >> first % 64 & low_bits(count));
    const uint32_t *row = wave->v[operand->reg + first / 32];
    return (uint32_t)(GET_U(row, lane) >> first % 32 & low_bits(count));
}

/* Where op_sel puts less than a register's worth of bits; `selectors` start at its first. */
static unsigned first_bit(unsigned bits, unsigned selectors)
{
    return bits < 32 ? selectors * bits % 32 : 0;
}

static double get_element(const struct wave *wave, const struct inst *inst, size_t lane,
                          unsigned index)
{
    union scaled form = {.arg = inst->arg};
    const struct operand *source = &inst->src[index & form.alternates];
    unsigned width = form.widens ? small_floats[form.small].bits : wide_bits(form);
    uint32_t bits = get_bits(wave, source, lane,
                             first_bit(source_bits(form), inst->mods.op_sel) +
                                 (index >> form.alternates) * width,
                             width);
    float value = form.widens             ? small_from_bits(bits, form.small)
                  : form.wide == WIDE_F32 ? f32_from_bits(bits)
                  : form.wide == WIDE_F16 ? f16_from_bits(bits)
                                          : bf16_from_bits(bits);
    value = source->abs ? fabsf(value) : value;
    return source->neg ? -value : value;
}

static uint32_t widened_bits(double value, enum wide_format format)
{
    return format == WIDE_F32
               ? f32_bits((float)value)
               : small_bits(value, format == WIDE_F16 ? SMALL_F16 : SMALL_BF16, NEAREST);
}

static void convert_lane(struct wave *wave, const struct inst *inst, size_t lane)
{
    union scaled form = {.arg = inst->arg};
    unsigned bits = result_bits(form), width = bits / form.count;
    unsigned first = first_bit(bits, inst->mods.op_sel >> (bits == 8 ? 2 : inst->src_count));
    double scale = small_scale(get_bits(wave, &inst->src[inst->src_count - 1], lane, 23, 8));
    uint32_t random = get_bits(wave, &inst->src[1], lane, 0, 32);
    uint32_t result[33] = {wave->v[inst->dst[0].reg][lane] & ~(uint32_t)(low_bits(bits) << first)};
    for (unsigned i = 0; i < form.count; i++, first += width, random = next_random(random)) {
        double value = get_element(wave, inst, lane, i);
        uint64_t element = form.widens ? widened_bits(value * scale, form.wide)
                                       : small_bits(value / scale, form.small,
                                                    form.is_random ? dither_of(random) : NEAREST);
        result[first / 32] |= (uint32_t)(element << first % 32);
        result[first / 32 + 1] |= (uint32_t)(element << first % 32 >> 32);
    }
    for (unsigned i = 0; i < inst->dst[0].count; i++)
        wave->v[inst->dst[0].reg + i][lane] = result[i];
}

static void run_scaled(struct wave *wave, const struct inst *inst)
{
    FOR_ACTIVE (lane, wave_exec(wave))
        convert_lane(wave, inst, lane);
}

static bool has_room(const struct operand *operand, unsigned bits)
{
    return operand->kind == OPERAND_CONSTANT || operand->count == (bits + 31) / 32;
}

static bool prepare_scaled(struct inst *inst)
{
    union scaled form = {.arg = inst->arg};
    return has_room(&inst->dst[0], result_bits(form)) &&
           has_room(&inst->src[0], source_bits(form)) &&
           has_room(&inst->src[form.alternates], source_bits(form));
}

static const char *scaled_types(union scaled form)
{
    if (form.alternates)
        return form.count == 2 ? "r=fff" : "r=rrf";
    if (source_bits(form) > 32)
        return !form.is_random ? "r=rf" : form.count == 2 ? "r=Puf" : "r=ruf";
    if (!form.widens && form.wide == WIDE_F16)
        return form.is_random ? "r=puf" : "r=pf";
    return form.is_random ? "r=uuf" : "r=uf";
}

bool convert_find_scaled(const char *name, struct isa_op *op)
{
    union scaled form = {.arg = 0};
    unsigned small, wide;
    if (!scan_text(&name, "v_cvt_scalef32_"))
        return false;
    form.is_random = scan_text(&name, "sr_");
    form.count = scan_text(&name, "pk_")                                    ? 2
                 : scan_text(&name, "pk32_") || scan_text(&name, "2xpk16_") ? 32
                                                                            : 1;
    form.widens = scan_choice(&name, WIDE_NAMES, &wide);
    if ((form.widens && !scan_text(&name, "_")) || !scan_choice(&name, SMALL_NAMES, &small) ||
        (!form.widens && !(scan_text(&name, "_") && scan_choice(&name, WIDE_NAMES, &wide))))
        return false;
    form.small = small;
    form.wide = wide;
    form.alternates = !form.widens && !form.is_random && form.wide == WIDE_F32 && form.count > 1;
    *op = (struct isa_op){
        .types = scaled_types(form), .run = run_scaled, .arg = form.arg, .prepare = prepare_scaled};
    return !*name && result_bits(form) % 8 == 0 && source_bits(form) % 8 == 0;
}
