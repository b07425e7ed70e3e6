/*
 * Rewrites of the user's own kernel. The kernel becomes a device function whose threadIdx,
 * blockIdx, blockDim and gridDim are parameters, so that a new kernel can call it for any thread of
 * the original launch, in whatever arrangement suits the hardware.
 */
#include "base/log.h"
#include "compiler/rewrite/arrays.h"
#include "compiler/rewrite/calls.h"
#include "compiler/rewrite/pad.h"
#include "compiler/rewrite/rewritten.h"
#include "compiler/rewrite/rounding.h"
#include "compiler/rewrite/unroll.h"
#include "kernel/analysis/syntax.h"
#include "kernel/gpu.h"
#include "kernel/toolchain.h"

#include <math.h>

#define MUCH_OF_THE_WORK 0.2
#define MOST_STATIC_BYTES 49152 /* of a block's shared variables, on any GPU */

/* Where the kernel does not compile so, the sketch knows nothing. */
static void make_sketch(struct sketch *sketch, const struct rewritten *rewritten)
{
    SCOPED(strvec) argv = {0};
    SCOPED(buf) source = {0}, module = {0};
    struct error err;
    /* A search of one proposal takes that of the other generator. */
    if (rewritten->input->most == 1 && rewritten->input->kernel->ir_text) {
        sketch_init(sketch, "");
        return;
    }
    rewritten_write_timed(rewritten, &source);
    strvec_extend(&argv, &rewritten->input->kernel->syntax->listing_argv);
    strvec_pushl(&argv, "-funroll-loops", "-gline-tables-only", "-fdiscard-value-names", NULL);
    /* An array that becomes a vector may still pass through memory at each subscript. */
    strvec_pushl(&argv, "-mllvm", "-disable-promote-alloca-to-vector", NULL);
    if (toolchain_run(&argv, &source, ERROR_UNSUPPORTED, &module, &err) < 0)
        log_debug("no sketch of '%s': %s", rewritten->input->kernel->name, err.message);
    sketch_init(sketch, buf_str(&module));
}

/*
 * More shared memory could fail a launch that asks for more than the tested ones, or keep a block that
 * others wait for from starting.
 */
static bool may_share_more(const struct generator_input *input)
{
    double low, high;
    contract_bounds(input->contract, CONTRACT_SHARED, &low, &high);
    return low == high && !input->kernel->polls;
}

/* The bytes of shared memory that a thread can have, with no fewer waves resident than hide a wait. */
static double room_for_arrays(const struct rewritten *rewritten)
{
    const double enough_waves = 8;
    const struct gpu *gpu = rewritten->input->gpu;
    const struct value *sizes = rewritten->usual.timed.values;
    double blocks = sizes[CONTRACT_GRID_X].f * sizes[CONTRACT_GRID_Y].f * sizes[CONTRACT_GRID_Z].f;
    double threads = rewritten->facts.most_threads;
    double resident =
        ceil(fmin(blocks / gpu_core_count(gpu), enough_waves * gpu->wave_size / threads));
    return (fmin(gpu->core->lds_bytes / resident, MOST_STATIC_BYTES) - rewritten->shared_bytes) /
           threads;
}

/* `part` counts from 1, as in the sketch's text. */
static void change_part(struct rewritten *rewritten, struct buf *text, unsigned part,
                        const struct sketch *sketch)
{
    const struct generator_input *input = rewritten->input;
    unsigned line = part * REWRITTEN_PART_LINES;
    SCOPED(edit) edit;
    edit_init(&edit, text);
    rewritten->unrolls |= unroll_loops(&edit, line, sketch);
    if (input->gpu->vendor == GPU_VENDOR_AMD)
        rewritten->has_shuffles |= calls_replace(&edit, CALL_SHUFFLE, input->kernel->syntax);
    if (rewritten->may_round)
        rewritten->has_maths |= calls_replace(&edit, CALL_MATHS, input->kernel->syntax);
    if (text == &rewritten->thread.body && may_share_more(input)) {
        rewritten->moves_arrays = arrays_move(&edit, line, sketch, room_for_arrays(rewritten));
        rewritten->pads = pad_rows(&edit);
    }
    edit_finish(&edit);
}

static struct layout_freedom find_freedom(const struct rewritten *rewritten)
{
    const struct kernel *kernel = rewritten->input->kernel;
    const bool *has_axis = rewritten->facts.has_axis;
    bool can_move = !rewritten->thread.keeps_waves && !kernel->syntax->helpers_read_position;
    bool works_alone = !rewritten->thread.keeps_waves && !rewritten->thread.shares;
    return (struct layout_freedom){works_alone && (can_move || rewritten->thread.helpers_follow),
                                   can_move,
                                   rewritten->packing.packed,
                                   {has_axis[0], has_axis[1], has_axis[2]}};
}

static int propose(const struct generator_input *input, struct proposals *out, struct error *err)
{
    if (!input->kernel->syntax)
        return 0;
    SCOPED(rewritten) rewritten = {input};
    /* Only a kernel that lifts is proved to give one result with every geometry of its contract. */
    if (!launch_facts_init(&rewritten.facts, input->contract) ||
        (rewritten.facts.picks_geometry && !input->kernel->ir_text))
        return error_set(
            err, ERROR_UNSUPPORTED,
            "the parameters do not give the geometry; name it, as in let(blocks=grid.x)");
    if (thread_function_init(&rewritten.thread, input->kernel, &rewritten.facts.values, err) < 0)
        return -1;
    if (input->kernel->syntax->helpers_read_position)
        thread_function_redirect(&rewritten.thread);
    usual_init(&rewritten.usual, input, &rewritten.facts);
    SCOPED(sketch) sketch;
    make_sketch(&sketch, &rewritten);
    rewritten.shared_bytes =
        (double)sketch.flow.shared_bytes + rewritten.usual.timed.values[CONTRACT_SHARED].f;
    rewritten.needs_maths = sketch_maths_share(&sketch) > MUCH_OF_THE_WORK;
    rewritten.may_round = rounding_may_change(input);
    change_part(&rewritten, &rewritten.thread.before, 1, &sketch);
    change_part(&rewritten, &rewritten.thread.body, 2, &sketch);
    change_part(&rewritten, &rewritten.thread.after, 3, &sketch);
    packing_init(&rewritten.packing, input, &rewritten.thread);
    struct layout layouts[LAYOUT_MOST];
    struct layout_freedom freedom = find_freedom(&rewritten);
    for (size_t i = 0, count = layouts_choose(layouts, &freedom, &sketch, &rewritten.usual.timed);
         i < count; i++) {
        SCOPED(buf) source = {0};
        rewritten_write(&rewritten, &layouts[i], &source);
        bool pads = rewritten.pads && layouts[i].has_conflicts && layouts[i].kind == LAYOUT_SAME;
        proposals_add(out, pads ? "pad shared arrays" : layouts[i].strategy, source.data);
    }
    return 0;
}

const struct generator rewrite_generator = {"rewrites", 6, propose};
