/* HIP's entry points that read a graph back. */
#include "base/file.h"
#include "sim/runtime/handle.h"
#include "sim/runtime/stream.h"
#include "sim/runtime/summary.h"

#define COPY_KIND_DEFAULT 4

enum choice {
    ALL,
    ROOTS,
    FOLLOWERS, /* of `other` */
};

/* With no `out`, it only counts them. */
static enum hip_error list_nodes(const struct node_set *set, enum choice choice,
                                 const struct node *other, struct node **out, size_t *count)
{
    if (!count)
        return HIP_INVALID_VALUE;
    size_t found = 0;
    for (size_t i = 0; i < set->count && (!out || found < *count); i++) {
        const struct node_set *after = &set->items[i]->after;
        if ((choice == ROOTS && after->count) ||
            (choice == FOLLOWERS && !node_set_has(after, other)))
            continue;
        if (out)
            out[found] = set->items[i];
        found++;
    }
    *count = found;
    return HIP_OK;
}

#define IF_GRAPH(work) (handle_is(HANDLE_GRAPH, graph) ? (work) : HIP_INVALID_VALUE)
#define IF_NODE(work) (handle_is(HANDLE_NODE, node) ? (work) : HIP_INVALID_VALUE)
#define IF_NODE_IS(wanted, answer) \
    IF_NODE(node->work.kind == (wanted) ? (answer) : HIP_INVALID_VALUE)

HIP_API(hipGraphGetNodes, IF_GRAPH(list_nodes(&graph->nodes, ALL, NULL, nodes, count)),
        const struct graph *graph, struct node **nodes, size_t *count);
HIP_API(hipGraphGetRootNodes, IF_GRAPH(list_nodes(&graph->nodes, ROOTS, NULL, nodes, count)),
        const struct graph *graph, struct node **nodes, size_t *count);
HIP_API(hipGraphNodeGetDependencies, IF_NODE(list_nodes(&node->after, ALL, NULL, nodes, count)),
        const struct node *node, struct node **nodes, size_t *count);
HIP_API(hipGraphNodeGetDependentNodes,
        IF_NODE(list_nodes(&node->graph->nodes, FOLLOWERS, node, nodes, count)),
        const struct node *node, struct node **nodes, size_t *count);

static enum hip_error list_edges(const struct node_set *nodes, struct node **from, struct node **to,
                                 size_t *count)
{
    if (!count || !from != !to)
        return HIP_INVALID_VALUE;
    size_t found = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct node_set *after = &nodes->items[i]->after;
        for (size_t j = 0; j < after->count && (!from || found < *count); j++, found++) {
            if (from) {
                from[found] = after->items[j];
                to[found] = nodes->items[i];
            }
        }
    }
    *count = found;
    return HIP_OK;
}

HIP_API(hipGraphGetEdges, IF_GRAPH(list_edges(&graph->nodes, from, to, count)),
        const struct graph *graph, struct node **from, struct node **to, size_t *count);

/* HIP 5.2 counts from 1. */
HIP_API(hipGraphNodeGetType, IF_NODE(HIP_PUT(type, (sim_hip_major < 6) + (int)node->work.kind)),
        const struct node *node, int *type);

static enum hip_error describe_launch(struct node *node, struct hip_kernel_node *out)
{
    const struct launch *launch = &node->work.launch;
    struct symbol *function;
    enum hip_error status = program_find_kernel(launch->stub, &function);
    if (status != HIP_OK)
        return status;
    const struct code_kernel *kernel = function->kernel;
    node->params = xrealloc(node->params, kernel->explicit_arg_count + 1, sizeof(void *));
    for (size_t i = 0; i < kernel->explicit_arg_count; i++)
        node->params[i] = launch->args + kernel->args[i].offset;
    struct hip_kernel_node described = {launch->block, NULL,         launch->stub,
                                        launch->grid,  node->params, (unsigned)launch->lds_bytes};
    return HIP_PUT(out, described);
}

HIP_API(hipGraphKernelNodeGetParams, IF_NODE_IS(WORK_LAUNCH, describe_launch(node, params)),
        struct node *node, struct hip_kernel_node *params);

static struct hip_pitched_pointer describe_place(struct place place, struct hip_size3 extent)
{
    size_t pitch = place.row_pitch ? place.row_pitch : extent.x;
    size_t height = place.plane_pitch && pitch ? place.plane_pitch / pitch : extent.y;
    return (struct hip_pitched_pointer){(void *)place.pointer, pitch, extent.x, height};
}

/* The positions that the program gave come back as part of the pointers. */
static struct hip_copy_3d describe_copy(const struct transfer *copy)
{
    return (struct hip_copy_3d){.from = describe_place(copy->from, copy->extent),
                                .to = describe_place(copy->to, copy->extent),
                                .extent = copy->extent,
                                .kind = COPY_KIND_DEFAULT};
}

HIP_API(hipGraphMemcpyNodeGetParams,
        IF_NODE_IS(WORK_COPY, HIP_PUT(params, describe_copy(&node->work.transfer))),
        const struct node *node, struct hip_copy_3d *params);

static struct hip_fill_node describe_fill(const struct transfer *fill)
{
    return (struct hip_fill_node){
        (void *)fill->to.pointer, fill->value_bytes, fill->extent.y,
        fill->to.row_pitch,       fill->value,       fill->extent.x / fill->value_bytes};
}

HIP_API(hipGraphMemsetNodeGetParams,
        IF_NODE_IS(WORK_FILL, HIP_PUT(params, describe_fill(&node->work.transfer))),
        const struct node *node, struct hip_fill_node *params);
HIP_API(hipGraphHostNodeGetParams, IF_NODE_IS(WORK_HOST, HIP_PUT(params, node->work.host)),
        const struct node *node, struct host_call *params);
HIP_API(hipGraphChildGraphNodeGetGraph, IF_NODE_IS(WORK_GRAPH, HIP_PUT(child, node->work.graph)),
        const struct node *node, struct graph **child);
HIP_API(hipGraphEventRecordNodeGetEvent,
        IF_NODE_IS(WORK_RECORD_EVENT, HIP_PUT(event, node->work.event)), const struct node *node,
        struct event **event);
HIP_API(hipGraphEventWaitNodeGetEvent,
        IF_NODE_IS(WORK_WAIT_EVENT, HIP_PUT(event, node->work.event)), const struct node *node,
        struct event **event);

static void draw_node(struct buf *out, const struct node *node)
{
    static const char *const labels[] = {"kernel", "copy",  "fill",       "host call",
                                         "graph",  "empty", "event wait", "event record"};
    struct symbol *function;
    char name[PROFILE_NAME_MAX] = "";
    if (node->work.kind == WORK_LAUNCH &&
        program_find_kernel(node->work.launch.stub, &function) == HIP_OK)
        summary_kernel_name(function->name, name, sizeof name);
    buf_printf(out, "    \"%p\" [label=\"%s\"];\n", (const void *)node,
               *name ? name : labels[node->work.kind]);
    for (size_t i = 0; i < node->after.count; i++)
        buf_printf(out, "    \"%p\" -> \"%p\";\n", (void *)node->after.items[i],
                   (const void *)node);
}

static enum hip_error draw(const struct graph *graph, const char *path)
{
    SCOPED(buf) text = {0};
    buf_puts(&text, "digraph {\n");
    for (size_t i = 0; i < graph->nodes.count; i++)
        draw_node(&text, graph->nodes.items[i]);
    buf_puts(&text, "}\n");
    bool written = path && file_write(path, text.data, text.len, NULL) == 0;
    return written ? HIP_OK : HIP_OPERATING_SYSTEM;
}

HIP_API(hipGraphDebugDotPrint, IF_GRAPH(draw(graph, path)), const struct graph *graph,
        const char *path);
