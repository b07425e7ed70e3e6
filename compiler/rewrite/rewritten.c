#include "compiler/rewrite/rewritten.h"

#include "base/asset.h"
#include "base/text.h"
#include "kernel/analysis/syntax.h"
#include "kernel/call.h"
#include "kernel/gpu.h"

#define ASSET(name) "compiler/rewrite/assets/" name ".hip"

/* The first value, and then the others of a list that ends with 0. */
static void write_knob(const char *name, unsigned first, const unsigned *others, struct buf *out)
{
    buf_printf(out, "// gaia: knob %s=%u", name, first);
    for (; *others; others++)
        if (*others != first)
            buf_printf(out, ",%u", *others);
    buf_putc(out, '\n');
}

/*
 * Blocks of one wave spread a small launch over all compute units. In a large one, a wave runs several
 * threads in turn where starting it would take as long as their work.
 */
static void write_size_knobs(const struct rewritten *rewritten, const struct layout *layout,
                             struct buf *out)
{
    const double few_waves = 8, enough_waves = 16;
    /* Threads in turn also share loads and arithmetic, but whole waves in turn seldom do. */
    const double long_work = layout->kind == LAYOUT_BOX ? 768 : 256;
    const struct gpu *gpu = rewritten->input->gpu;
    double waves =
        rewritten->facts.has_any_grid ? enough_waves : layout->waves / gpu->compute_units;
    bool is_narrow =
        waves <= few_waves ||
        (layout->kind == LAYOUT_PACKED &&
         4 * rewritten->packing.packed * rewritten->shared_bytes > gpu->lds_bytes / 2.0);
    unsigned items = 4;
    while (items > 1 && (waves < items * enough_waves || items * layout->cost > long_work))
        items /= 2;
    if (is_narrow)
        buf_puts(out, "// gaia: knob GAIA_THREADS=64,256\n");
    write_knob("GAIA_ITEMS", items, (const unsigned[]){2, 4, 1, 0}, out);
    if (layout->width)
        write_knob("GAIA_WIDTH", layout->width, (const unsigned[]){16, 64, 8, 256, 0}, out);
    if (!is_narrow)
        buf_puts(out, "// gaia: knob GAIA_THREADS=256,1024,64\n");
    if (layout->kind == LAYOUT_BOX && !layout->width)
        buf_puts(out, "#define GAIA_WIDTH GAIA_THREADS\n");
}

/* Most promising first. */
static void write_knobs(const struct rewritten *rewritten, const struct layout *layout,
                        struct buf *out)
{
    unsigned units = rewritten->input->gpu->compute_units;
    /* The one change that the evaluator may refuse is the first to be undone. */
    if (rewritten->has_maths && rewritten->needs_maths)
        buf_puts(out, "// gaia: knob GAIA_QUICK=1,0\n");
    if (rewritten->facts.has_any_grid)
        buf_printf(out, "// gaia: knob GAIA_BLOCKS=%u,%u,%u\n", units * 8, units * 32, units * 4);
    if (layout->kind == LAYOUT_BOX || layout->kind == LAYOUT_PACKED)
        write_size_knobs(rewritten, layout, out);
    if (rewritten->moves_arrays)
        buf_puts(out, "// gaia: knob GAIA_NEAR=1,0\n");
    if (rewritten->unrolls)
        buf_puts(out, "// gaia: knob GAIA_UNROLL=1,0\n");
    if (rewritten->pads)
        buf_printf(out, "// gaia: knob GAIA_PAD=%s\n", layout->has_conflicts ? "1,0,4,2" : "0,1");
    if (rewritten->has_maths && !rewritten->needs_maths)
        buf_puts(out, "// gaia: knob GAIA_QUICK=0,1\n");
}

static void write_layout(const struct rewritten *rewritten, const struct layout *layout,
                         struct buf *out)
{
    static const char *const places[] = {[LAYOUT_SAME] = ASSET("own_place"),
                                         [LAYOUT_PACKED] = ASSET("regrouped_place"),
                                         [LAYOUT_BOX] = ASSET("kept_place")};
    SCOPED_TEXT *wave = xasprintf("%u", rewritten->input->gpu->wave_size);
    SCOPED_TEXT *number =
        xasprintf("%u", layout->kind == LAYOUT_BOX ? layout->fold : rewritten->facts.most_threads);
    const char *axes = layout->axes;
    asset_expand(out, ASSET("common"), "WAVE", wave, NULL);
    if (layout->kind == LAYOUT_PACKED)
        buf_puts(out, rewritten->packing.definitions.data);
    else if (layout->kind == LAYOUT_BOX)
        asset_expand(out, ASSET("remap"), "FAST", (char[]){axes[0], '\0'}, "SLOW",
                     (char[]){axes[1], '\0'}, "LAST", (char[]){axes[2], '\0'}, "FOLD", number,
                     "ALONG", layout->width ? "1" : "GAIA_ITEMS", NULL);
    else
        asset_expand(out, ASSET("same_blocks"), "TURNS",
                     layout->kind == LAYOUT_TURNED ? "true" : "false", "THREADS", number, NULL);
    SCOPED(buf) block = {0};
    for (int axis = 0; axis < 3; axis++) {
        buf_puts(&block, axis ? ", " : "");
        if (rewritten->facts.block[axis])
            buf_printf(&block, "%u", rewritten->facts.block[axis]);
        else
            buf_printf(&block, "blockDim.%c", 'x' + axis);
    }
    if (rewritten->thread.helpers_follow)
        asset_expand(out, places[layout->kind], "BLOCK", block.data, "WAVE", wave, NULL);
}

static void write_original(const struct rewritten *rewritten, const char *before, const char *body,
                           const char *after, struct buf *out)
{
    const struct kernel *kernel = rewritten->input->kernel;
    const char *head = kernel->syntax->template_head;
    asset_expand(out, ASSET("original"), "BEFORE", before, "TEMPLATE", head, "BREAK",
                 *head ? "\n" : "", "PARAMETERS", buf_str(&rewritten->thread.parameters), "BODY",
                 body, "AFTER", after, "HELPERS", call_helpers(&kernel->signature), NULL);
}

static void write_kernel(const struct rewritten *rewritten, const struct usual *usual,
                         struct buf *out)
{
    const struct kernel *kernel = rewritten->input->kernel;
    const struct launch_facts *facts = &rewritten->facts;
    SCOPED(buf) launch = {0}, starts = {0};
    kernel_format_launch(kernel, rewritten->input->contract, &launch);
    for (const struct usual_case *it = usual->cases; it < usual->cases + usual->count; it++) {
        buf_puts(&starts, it > usual->cases ? "    else" : "   ");
        if (it->test)
            buf_printf(&starts, " if (%s)", it->test);
        buf_printf(
            &starts,
            "%s gaia_kernel<%s, %u><<<gaia_groups, gaia_lanes, gaia_shared, %s>>>(%sgaia_grid, "
            "gaia_block);\n",
            usual->count > 1 ? "\n       " : "", it->is_usual ? "true" : "false", it->waves,
            text_ends_with(launch.data, " stream)") ? "stream" : "gaia_stream",
            buf_str(&facts->arguments));
    }
    asset_expand(out, ASSET("kernel"), "PARAMETERS", buf_str(&facts->parameters), "USUAL",
                 buf_str(&usual->settings), "KNOWN", buf_str(&facts->known), "SCOPE",
                 kernel->syntax->scope, "INSTANCE", kernel->syntax->arguments, "VALUES",
                 buf_str(&rewritten->thread.values), "LAUNCH", launch.data, "GEOMETRY",
                 facts->geometry.data, "STARTS", starts.data, NULL);
}

void rewritten_write(const struct rewritten *rewritten, const struct layout *layout,
                     struct buf *out)
{
    const struct thread_function *thread = &rewritten->thread;
    const struct packing *packing = &rewritten->packing;
    write_knobs(rewritten, layout, out);
    write_layout(rewritten, layout, out);
    if (rewritten->unrolls)
        asset_expand(out, ASSET("unroll"), NULL);
    if (rewritten->moves_arrays)
        asset_expand(out, ASSET("arrays"), NULL);
    if (rewritten->has_shuffles)
        asset_expand(out, ASSET("shuffles"), NULL);
    if (rewritten->has_maths)
        asset_expand(out, ASSET("maths"), "MATHS", asset_text("compiler/codegen/assets/maths.hip"),
                     NULL);
    if (layout->kind == LAYOUT_PACKED)
        write_original(rewritten, buf_str(&packing->before), packing->body.data,
                       buf_str(&packing->after), out);
    else
        write_original(rewritten, buf_str(&thread->before), thread->body.data,
                       buf_str(&thread->after), out);
    write_kernel(rewritten, &rewritten->usual, out);
}

void rewritten_write_timed(const struct rewritten *rewritten, struct buf *out)
{
    const struct buf *parts[] = {&rewritten->thread.before, &rewritten->thread.body,
                                 &rewritten->thread.after};
    SCOPED(strvec) numbered = {0};
    SCOPED(usual) timed;
    usual_init_timed(&timed, &rewritten->usual, rewritten->input->contract);
    for (unsigned i = 0; i < ARRAY_SIZE(parts); i++)
        strvec_pushf(&numbered, "\n#line %u\n%s", (i + 1) * REWRITTEN_PART_LINES,
                     buf_str(parts[i]));
    buf_puts(out,
             "#define GAIA_BLOCKS 32\n"
             "extern \"C\" __attribute__((device, const)) long long gaia_unsettled(long long);\n");
    write_layout(rewritten, &(struct layout){LAYOUT_SAME}, out);
    write_original(rewritten, numbered.items[0], numbered.items[1], numbered.items[2], out);
    write_kernel(rewritten, &timed, out);
}

void rewritten_release(struct rewritten *rewritten)
{
    launch_facts_release(&rewritten->facts);
    thread_function_release(&rewritten->thread);
    usual_release(&rewritten->usual);
    packing_release(&rewritten->packing);
}
