/* Chooses the rewrites that suit a kernel, and writes each as a candidate. */
#include "compiler/rewrite/rewrite.h"

#include "base/asset.h"
#include "base/text.h"
#include "compiler/rewrite/body.h"
#include "compiler/rewrite/facts.h"
#include "kernel/analysis/syntax.h"
#include "kernel/gpu.h"

#include <stdlib.h>
#include <string.h>

struct rewriter {
    const struct generator_input *input;
    struct proposals *out;
    struct launch_facts facts;
    struct tunable_body body;
    struct buf launch;
    char *thread; /* the device function's full name */
    const char *stream;
};

/* A way to lay the original's threads out as a box. */
struct layout {
    const char *box, *position;
};

static const struct layout by_global_index = {
    "gaia_g.x * gaia_b.x, gaia_g.y * gaia_b.y, gaia_g.z * gaia_b.z",
    "dim3(gaia_at.x % gaia_b.x, gaia_at.y % gaia_b.y, gaia_at.z % gaia_b.z),\n"
    "                dim3(gaia_at.x / gaia_b.x, gaia_at.y / gaia_b.y, gaia_at.z / gaia_b.z)",
};

static const struct layout by_block_and_thread = {
    "gaia_g.x, gaia_b.x, 1",
    "dim3(gaia_at.y, 0, 0), dim3(gaia_at.x, 0, 0)",
};

/* Starts a candidate: its knobs, most promising first, and the original as a device function. */
static void add_original(const struct rewriter *rewriter, const char *own_knobs, struct buf *out)
{
    const struct kernel_syntax *syntax = rewriter->input->kernel->syntax;
    unsigned units = rewriter->input->gpu->compute_units;
    struct buf knobs = {0};
    if (rewriter->body.uses_pad)
        buf_puts(&knobs, "// gaia: knob GAIA_PAD=1,0,4,2\n");
    if (rewriter->facts.has_any_grid)
        buf_printf(&knobs, "// gaia: knob GAIA_BLOCKS=%u,%u,%u\n", units * 8, units * 32,
                   units * 4);
    buf_puts(&knobs, own_knobs);
    if (rewriter->body.uses_unroll)
        buf_puts(&knobs, asset_text("compiler/rewrite/assets/unroll.hip"));
    bool has_parameters = rewriter->input->kernel->signature.count;
    char *parameters = xasprintf(", %s", syntax->parameters);
    char *head = xasprintf("%s%s", syntax->template_head, *syntax->template_head ? "\n" : "");
    asset_expand(out, "compiler/rewrite/assets/original.hip", "KNOBS", buf_str(&knobs), "BEFORE",
                 syntax->before, "TEMPLATE", head, "PARAMETERS", has_parameters ? parameters : "",
                 "BODY", buf_str(&rewriter->body.text), "AFTER", syntax->after, NULL);
    free(head);
    free(parameters);
    buf_release(&knobs);
}

#define COMMON_VALUES(rewriter)                                                                   \
    "PARAMETERS", buf_str(&(rewriter)->facts.parameters), "ARGUMENTS",                            \
        buf_str(&(rewriter)->facts.arguments), "VALUES", buf_str(&(rewriter)->facts.body_values), \
        "ASSUMPTIONS", buf_str(&(rewriter)->facts.assumptions), "GEOMETRY",                       \
        buf_str(&(rewriter)->facts.geometry), "BLOCK", buf_str(&(rewriter)->facts.block),         \
        "LAUNCH", buf_str(&(rewriter)->launch), "THREAD", (rewriter)->thread, "STREAM",           \
        (rewriter)->stream

/* `axes` names the box's axes from the fastest to the slowest. A `flat` box has only the first. */
static void propose_remap(const struct rewriter *rewriter, const char *strategy,
                          const struct layout *layout, const char *axes, bool flat)
{
    struct buf source = {0};
    add_original(rewriter,
                 flat ? "// gaia: knob GAIA_ITEMS=1,4,2\n// gaia: knob GAIA_THREADS=256,1024,64\n"
                        "#define GAIA_WIDTH GAIA_THREADS\n"
                      : "// gaia: knob GAIA_WIDTH=64,16,8,256\n// gaia: knob GAIA_ITEMS=1,4,2\n"
                        "// gaia: knob GAIA_THREADS=256,1024\n",
                 &source);
    asset_expand(&source, "compiler/rewrite/assets/remap.hip", COMMON_VALUES(rewriter), "BOX",
                 layout->box, "POSITION", layout->position, "FAST", (char[]){axes[0], '\0'}, "SLOW",
                 (char[]){axes[1], '\0'}, "LAST", (char[]){axes[2], '\0'}, "ALONG",
                 flat ? "GAIA_ITEMS" : "1", "ACROSS", flat ? "1" : "GAIA_ITEMS", NULL);
    proposals_add(rewriter->out, strategy, source.data);
    buf_release(&source);
}

static void propose_same_blocks(const struct rewriter *rewriter, bool swapped)
{
    struct buf source = {0};
    char *threads = xasprintf("%u", rewriter->facts.most_threads);
    add_original(rewriter, "", &source);
    asset_expand(
        &source, "compiler/rewrite/assets/same_blocks.hip", COMMON_VALUES(rewriter), "THREADS",
        threads, "POSITION",
        swapped ? "threadIdx.y, threadIdx.x" : "threadIdx.x, gaia_b.y > 1 ? threadIdx.y : 0",
        "SHAPE", swapped ? "gaia_block.y, gaia_block.x" : "gaia_block.x, gaia_block.y", NULL);
    proposals_add(rewriter->out,
                  swapped                   ? "swap the axes within each block"
                  : rewriter->body.uses_pad ? "pad shared arrays"
                                            : "specialise for the contract",
                  source.data);
    free(threads);
    buf_release(&source);
}

static void propose_remaps(const struct rewriter *rewriter)
{
    const bool *has_axis = rewriter->facts.has_axis;
    bool flat = !has_axis[1] && !has_axis[2];
    if (has_axis[1])
        propose_remap(rewriter, "swap the grid's axes", &by_global_index, "yxz", false);
    if (has_axis[2])
        propose_remap(rewriter, "make the grid's z axis the fastest", &by_global_index, "zyx",
                      false);
    propose_remap(rewriter, "reshape the blocks", &by_global_index, "xyz", flat);
    /* A kernel that never forms blockIdx * blockDim uses the two as separate axes. */
    if (flat && !strstr(rewriter->input->kernel->syntax->body, "blockDim"))
        propose_remap(rewriter, "swap blocks and threads", &by_block_and_thread, "xyz", false);
}

static void propose_all(const struct rewriter *rewriter)
{
    const struct kernel *kernel = rewriter->input->kernel;
    bool lanes_can_move = !kernel->uses_wave_operations && !kernel->syntax->helpers_read_position;
    if (lanes_can_move && !kernel->uses_barrier && !kernel->uses_shared) {
        propose_remaps(rewriter);
        return;
    }
    double low, high;
    contract_bounds(rewriter->input->contract, CONTRACT_BLOCK_Y, &low, &high);
    propose_same_blocks(rewriter, false);
    if (lanes_can_move && high > 1)
        propose_same_blocks(rewriter, true);
}

static int propose(const struct generator_input *input, struct proposals *out, struct error *err)
{
    const struct kernel_syntax *syntax = input->kernel->syntax;
    if (!syntax)
        return 0;
    struct rewriter rewriter = {input, out};
    /* Only a kernel that lifts is proved to give one result with every geometry of its contract. */
    if (!launch_facts_init(&rewriter.facts, input->contract) ||
        (rewriter.facts.picks_geometry && !input->kernel->ir_text)) {
        launch_facts_release(&rewriter.facts);
        return error_set(
            err, ERROR_UNSUPPORTED,
            "the parameters do not give the geometry; name it, as in let(blocks=grid.x)");
    }
    tunable_body_init(&rewriter.body, syntax->body);
    kernel_format_launch(input->kernel, input->contract, &rewriter.launch);
    rewriter.stream = text_ends_with(rewriter.launch.data, " stream)") ? "stream" : "gaia_stream";
    rewriter.thread = xasprintf("%sgaia_thread%s", syntax->scope, syntax->arguments);
    propose_all(&rewriter);
    free(rewriter.thread);
    buf_release(&rewriter.launch);
    tunable_body_release(&rewriter.body);
    launch_facts_release(&rewriter.facts);
    return 0;
}

const struct generator rewrite_generator = {"rewrites", 2, propose};
