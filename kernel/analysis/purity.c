/*
 * The call is compiled alone, with the device library, and every instruction that is left must be one
 * that is known to compute. So an instruction or an intrinsic that a new compiler brings is not pure.
 */
#include "kernel/analysis/purity.h"

#include "base/text.h"
#include "kernel/analysis/listing.h"
#include "kernel/toolchain.h"

#include <string.h>

static bool is_among(const char *word, size_t length, const char *patterns)
{
    SCOPED_TEXT *whole = xmemdup(word, length);
    SCOPED(strvec) list = {0};
    strvec_split(&list, patterns, " ");
    for (size_t i = 0; i < list.count; i++)
        if (TEXT_MATCHES(whole, list.items[i]))
            return true;
    return false;
}

/* LLVM's attributes do not tell these from those that give a lane's number, so they go by name. */
static const char computing_intrinsics[] =
    "abs.* assume bitreverse.* bswap.* canonicalize.* ceil.* copysign.* cos.* ctlz.* ctpop.* "
    "cttz.* exp.* exp2.* exp10.* fabs.* floor.* fma.* fmuladd.* fpto?i.sat.* frexp.* fsh?.* "
    "is.fpclass.* ldexp.* lifetime.* llrint.* llround.* log.* log2.* log10.* lrint.* lround.* "
    "maximum* maxnum.* minimum* minnum.* nearbyint.* pow.* powi.* rint.* round.* roundeven.* sin.* "
    "sqrt.* trunc.* vector.reduce.* [su]add.* [su]sub.* [su]mul.* [su]max.* [su]min.* [su]cmp.*";
static const char computing_on_amd[] =
    "alignbit alignbyte class.* cos.* cube* cvt.* div.* exp2.* fdiv.fast fdot* fma.legacy fmed3.* "
    "fmul.legacy fract.* frexp.* ldexp.* lerp log.* mqsad.* msad.* mul.[iu]24* mulhi.* perm qsad.* "
    "rcp.* rsq.* sad.* sffbh.* sin.* sqrt.* sudot* trig.preop.* [su]bfe.* [su]dot*";

static bool calls_pure(const char *call, const struct strvec *lines)
{
    const char *callee = strchr(call, '@');
    if (!callee || strstr(call, " asm "))
        return false;
    SCOPED_TEXT *name = xmemdup(callee + 1, strcspn(callee + 1, "("));
    const char *own = text_after(name, "llvm.amdgcn."), *common = text_after(name, "llvm.");
    if (common)
        return own ? is_among(own, strlen(own), computing_on_amd)
                   : is_among(common, strlen(common), computing_intrinsics);
    for (size_t i = 0; i < lines->count; i++)
        if (listing_defines(lines->items[i], name))
            return true;
    return false;
}

/* Address space 4 holds the library's tables, and 5 a function's own variables. */
static bool is_pure_instruction(const char *line, const struct strvec *lines)
{
    const char *word = *line == '%' && strstr(line, " = ") ? strstr(line, " = ") + 3 : line;
    size_t length = strcspn(word, " ");
    if (is_among(word, length, "call tail"))
        return calls_pure(word, lines);
    if (is_among(word, length, "load store")) {
        const char *address = strstr(word, ", "),
                   *space = address ? strstr(address, "addrspace(") : NULL;
        return space && !strstr(word, " volatile ") && !strstr(word, " atomic ") &&
               (text_starts_with(space, "addrspace(5)") ||
                (*word == 'l' && text_starts_with(space, "addrspace(4)")));
    }
    /* The last three are the further lines of a switch. */
    return is_among(word, length,
                    "add sub mul [su]div [su]rem fadd fsub fmul fdiv frem fneg shl [al]shr and or "
                    "xor [if]cmp select phi freeze trunc [sz]ext fptrunc fpext fpto[su]i [su]itofp "
                    "bitcast extractelement insertelement shufflevector extractvalue insertvalue "
                    "alloca getelementptr br ret unreachable switch i[0-9] i[0-9][0-9] ]");
}

static bool is_pure_module(const char *module)
{
    SCOPED(strvec) lines = {0};
    strvec_split(&lines, module, "\n");
    bool has_probe = false, is_in_function = false;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        bool is_label = *line == ';' || line[strcspn(line, " ") - 1] == ':';
        is_in_function &= *line != '}';
        if (is_in_function && !is_label && !is_pure_instruction(line, &lines))
            return false;
        if (*line == '@' &&
            (strstr(line, " externally_initialized ") || strstr(line, " = external ")))
            return false;
        is_in_function |= text_starts_with(line, "define ");
        has_probe |= listing_defines(line, "gaia_probe");
    }
    return has_probe;
}

enum purity purity_of_call(const struct kernel_syntax *syntax, const char *result,
                           const char *parameters, const char *call)
{
    SCOPED(buf) source = {0}, module = {0};
    buf_printf(&source,
               "extern \"C\" __device__ __attribute__((used)) %s gaia_probe(%s) { return %s; }\n",
               result, parameters, call);
    if (toolchain_run(&syntax->listing_argv, &source, ERROR_UNSUPPORTED, &module,
                      &(struct error){0}) < 0)
        return PURITY_NO_SUCH_CALL;
    return is_pure_module(buf_str(&module)) ? PURITY_PROVED : PURITY_UNPROVED;
}
