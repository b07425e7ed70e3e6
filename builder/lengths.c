#include "builder/lengths.h"

#include "base/text.h"
#include "builder/steering.h"
#include "compiler/codegen/codegen.h"
#include "compiler/lift/lift.h"

/* Whether the tests took every way through the original that data can decide, inside the lengths. */
static bool has_no_rare_branch(const json_t *report)
{
    const json_t *coverage = json_object_get(report, "coverage"), *way;
    if (!json_is_object(coverage))
        coverage =
            json_object_get(json_array_get(json_object_get(report, "contenders"), 0), "coverage");
    for (size_t i = 0; (way = json_array_get(json_object_get(coverage, "unreached"), i)); i++)
        if (text_equal(json_get_text(way, "outcome"), "generated") ||
            text_equal(json_get_text(way, "outcome"), "text kept"))
            return false;
    return json_is_object(coverage);
}

void lengths_open(struct contract *contract, const struct tune_request *request,
                  const json_t *report)
{
    const struct kernel *kernel = request->kernel;
    const struct gpu *gpu = request->gpu;
    struct error ignored;
    SCOPED_TEXT *ir = kernel->ir_text || kernel->why_opaque
                          ? xstrdup(kernel->ir_text)
                          : lift_kernel(kernel, contract, gpu, &ignored);
    if (ir && codegen_open_lengths(ir, contract, gpu, &ignored) == 0)
        return;
    uint64_t doubtful =
        has_no_rare_branch(report) ? steering_find(kernel, request->toolchain) : UINT64_MAX;
    for (size_t i = 0; i < contract->signature->count; i++)
        if (doubtful >> argument_map_slot(&contract->signature->map, i).argument % 64 & 1)
            contract_open_length(contract, i);
}
