/* The names and the arithmetic of the atomic operations in atomic.def. */
#include "base/text.h"
#include "sim/isa/memory.h"
#include "sim/isa/small_float.h"

static bool find_verb(const char *verb, size_t length, struct memory_form *form)
{
    static const char *const all[] = {
#define ATOMIC(name, verbs, result) verbs,
#include "sim/isa/atomic.def"
    };
    for (form->atomic = 0; form->atomic < ARRAY_SIZE(all); form->atomic++)
        if (is_one_of(verb, length, all[form->atomic]))
            return true;
    return false;
}

bool atomic_parse(const char *name, struct memory_form *form)
{
    const char *returns = strstr(name, "_rtn");
    struct phrase plain =
        returns ? phrase("%.*s%s", (int)(returns - name), name, returns + strlen("_rtn"))
                : phrase("%s", name);
    const char *verb = plain.text, *type = strrchr(verb, '_');
    form->kind = ACCESS_ATOMIC;
    form->bytes = text_ends_with(verb, "64") || text_ends_with(verb, "_x2") ? 8 : 4;
    if (!type || !is_one_of(type, strlen(type), "_x2 _b32 _u32 _i32 _f32 _b64 _u64 _i64 _f64"))
        return find_verb(verb, strlen(verb), form);
    size_t length = (size_t)(type - verb);
    return find_verb(verb, length + 2, form) || (type[1] != 'f' && find_verb(verb, length, form));
}

/* A double holds the sum of two floats well enough for the second rounding to be harmless. */
#define REAL(bits) (form->bytes == 8 ? f64_from_bits(bits) : f32_from_bits((uint32_t)(bits)))
#define BITS(real) (form->bytes == 8 ? f64_bits(real) : f32_bits((float)(real)))
#define SIGNED(bits) sign_extend(bits, form->bytes * 8U)
#define PAIRWISE(narrow, widen) \
    (narrow(widen(old) + widen(data)) | narrow(widen(old >> 16) + widen(data >> 16)) << 16)

uint64_t atomic_apply(const struct memory_form *form, uint64_t old, uint64_t data, uint64_t second)
{
    switch ((enum atomic_op)form->atomic) {
#define ATOMIC(name, verbs, result) \
    case ATOMIC_##name:             \
        return result;
#include "sim/isa/atomic.def"
    }
    return old;
}
