/*
 * A block of a few threads leaves most of its wave idle, and a workgroup of one wave may take longer to start
 * than to run. AMD's waves run in step, so a block that lies in one wave needs no barrier of the hardware.
 */
#include "compiler/rewrite/pack.h"

#include "base/asset.h"
#include "base/text.h"
#include "compiler/rewrite/edit.h"
#include "kernel/analysis/syntax.h"
#include "kernel/gpu.h"

#include <math.h>

#define SHARED_ALIGNMENT 16
/* A wave operation may hear all of the widest wave, whichever width the build has. */
#define WIDEST_WAVE 64

/* Each variable gets a new name, and a reference takes its own. False for a form that is not plain. */
static bool pack_declaration(struct edit *edit, size_t at)
{
    const struct tokens *tokens = &edit->tokens;
    SCOPED(buf) references = {0};
    bool is_named = false;
    for (; at < tokens->count && !tokens_is(tokens, at, ";"); at++) {
        if (TOKENS_AMONG(tokens, at, "<", "{", "=") || (tokens_is(tokens, at, ",") && !is_named))
            return false;
        is_named = is_named && !tokens_is(tokens, at, ",");
        if (TOKENS_AMONG(tokens, at, "(", "["))
            at = tokens_closing(tokens, at);
        else if (tokens->items[at].kind == CXX_NAME &&
                 TOKENS_AMONG(tokens, at + 1, "[", ",", ";")) {
            SCOPED_TEXT *name = tokens_text(tokens, at, at + 1);
            bool is_dynamic = tokens_is(tokens, at + 1, "[") && tokens_is(tokens, at + 2, "]");
            edit_replace(edit, at, at + 1, "gaia_all_%s%s", name, is_dynamic ? "" : "[gaia_slots]");
            buf_printf(&references,
                       is_dynamic ? "auto *const %1$s = gaia_own_part(gaia_all_%1$s); "
                                  : "auto &%1$s = gaia_all_%1$s[gaia_slot()]; ",
                       name);
            is_named = true;
        }
    }
    if (!is_named || at >= tokens->count)
        return false;
    edit_replace(edit, at, at + 1, "; %s", references.data);
    return true;
}

/* Assembly may do anything, and the end of a wave or a barrier that votes would reach the other blocks. */
static bool reaches_others(const struct tokens *tokens, size_t at)
{
    SCOPED_TEXT *word = tokens_text(tokens, at, at + 1);
    return tokens->items[at].kind == CXX_NAME &&
           TEXT_MATCHES(word, "asm", "__asm*", "__syncthreads_*", "__*s_barrier*", "__barrier",
                        "__work_group_barrier", "__builtin_amdgcn_endpgm");
}

/* False where the text cannot be packed. Only the kernel's body may declare shared variables. */
static bool pack_text(const struct buf *text, bool is_body, bool shares, struct buf *out)
{
    SCOPED(edit) edit;
    buf_puts(out, buf_str(text));
    edit_init(&edit, out);
    const struct tokens *tokens = &edit.tokens;
    for (size_t i = 0; i < tokens->count; i++) {
        /* A lambda that captures by value would copy what a reference stands for. */
        if (reaches_others(tokens, i) ||
            (is_body && shares && tokens_is(tokens, i, "[") && tokens_is(tokens, i + 1, "=")))
            return false;
        if (tokens_is(tokens, i, "__shared__") && !(is_body && pack_declaration(&edit, i)))
            return false;
        if (tokens_is(tokens, i, "__syncthreads"))
            edit_replace(&edit, i, i + 1, "gaia_meet");
    }
    edit_finish(&edit);
    return true;
}

/* NAN unless the contract fixes it. */
static double fixed(const struct contract *contract, int variable)
{
    double low, high;
    contract_bounds(contract, variable, &low, &high);
    return low == high ? low : NAN;
}

void packing_init(struct packing *packing, const struct generator_input *input,
                  const struct thread_function *thread)
{
    const struct kernel *kernel = input->kernel;
    const struct contract *contract = input->contract;
    double threads = fixed(contract, CONTRACT_BLOCK_X) * fixed(contract, CONTRACT_BLOCK_Y) *
                     fixed(contract, CONTRACT_BLOCK_Z);
    double bytes = ceil(fixed(contract, CONTRACT_SHARED) / SHARED_ALIGNMENT) * SHARED_ALIGNMENT;
    bool shares = thread->shares;
    *packing = (struct packing){0};
    if (input->gpu->vendor != GPU_VENDOR_AMD || isnan(threads + bytes) || kernel->polls ||
        (shares && threads > input->gpu->wave_size) || kernel->syntax->uses_libraries ||
        (kernel->syntax->helpers_read_position && !thread->helpers_follow) ||
        !pack_text(&thread->before, false, shares, &packing->before) ||
        !pack_text(&thread->body, true, shares, &packing->body) ||
        !pack_text(&thread->after, false, shares, &packing->after))
        return;
    unsigned wave = kernel->uses_wave_operations ? WIDEST_WAVE : input->gpu->wave_size;
    packing->packed = kernel->uses_wave_operations || threads > wave ? 1 : wave / (unsigned)threads;
    SCOPED_TEXT *numbers = xasprintf("gaia_threads = %.0f, gaia_wave = %u, gaia_packed = %u, "
                                     "gaia_shares = %d, gaia_shared_each = %.0f",
                                     threads, wave, packing->packed, shares, shares ? bytes : 0);
    asset_expand(&packing->definitions, "compiler/rewrite/assets/regroup.hip", "NUMBERS", numbers,
                 NULL);
}

void packing_release(struct packing *packing)
{
    buf_release(&packing->definitions);
    buf_release(&packing->before);
    buf_release(&packing->body);
    buf_release(&packing->after);
}
