/* HIP's entry points that build, change and launch graphs. */
#include "sim/runtime/handle.h"
#include "sim/runtime/stream.h"

/* hipGraphExecUpdateResult */
enum {
    UPDATE_DONE = 0,
    UPDATE_TOPOLOGY_CHANGED = 2
};

/* Work as the program describes it, or why the description is no good. */
struct draft {
    enum hip_error status;
    struct work work;
};

static const struct draft invalid_draft = {HIP_INVALID_VALUE};

static struct draft kernel_draft(const struct hip_kernel_node *node)
{
    if (!node)
        return invalid_draft;
    struct launch launch = {node->stub, node->grid, node->block, .lds_bytes = node->lds_bytes};
    enum hip_error status = launch_prepare(&launch, node->params, node->extra);
    return (struct draft){status, {WORK_LAUNCH, .launch = launch}};
}

static struct draft copy_draft(const struct hip_copy_3d *copy)
{
    struct draft draft = {.work.kind = WORK_COPY};
    draft.status = transfer_from_3d(&draft.work.transfer, copy);
    return draft;
}

static struct draft linear_copy_draft(void *to, const void *from, size_t bytes)
{
    return (struct draft){HIP_OK, work_from_transfer(transfer_copy(to, from, bytes))};
}

/* A null `to` or `from` stands for the symbol. */
static struct draft symbol_copy_draft(void *to, const void *from, const void *symbol, size_t offset,
                                      size_t bytes)
{
    void *address;
    enum hip_error status =
        to || from ? transfer_symbol_address(symbol, offset, bytes, &address) : HIP_INVALID_VALUE;
    if (status != HIP_OK)
        return (struct draft){status};
    return linear_copy_draft(to ? to : address, from ? from : address, bytes);
}

static struct draft fill_draft(const struct hip_fill_node *node)
{
    if (!node || (node->element_bytes != 1 && node->element_bytes != 2 && node->element_bytes != 4))
        return invalid_draft;
    struct transfer fill = transfer_fill(node->to, node->value, node->element_bytes, node->width);
    fill.to.row_pitch = node->pitch;
    fill.extent.y = node->height;
    return (struct draft){HIP_OK, work_from_transfer(fill)};
}

static struct draft host_draft(const struct host_call *call)
{
    return call && call->function ? (struct draft){HIP_OK, {WORK_HOST, .host = *call}}
                                  : invalid_draft;
}

static struct draft child_draft(const struct graph *child)
{
    if (!handle_is(HANDLE_GRAPH, child))
        return invalid_draft;
    return (struct draft){HIP_OK, {WORK_GRAPH, .graph = graph_clone(child)}};
}

static struct draft plain_draft(enum work_kind kind, struct event *event)
{
    return (struct draft){HIP_OK, {kind, .event = event}};
}

static enum hip_error add_node(struct node **out, struct graph *graph, struct node *const *after,
                               size_t count, struct draft draft)
{
    if (draft.status != HIP_OK)
        return draft.status;
    if (!out || !graph_has_all(graph, after, count)) {
        work_release(&draft.work);
        return HIP_INVALID_VALUE;
    }
    *out = graph_add(graph, draft.work, after, count);
    return HIP_OK;
}

static enum hip_error change_node(struct node *node, struct draft draft)
{
    if (draft.status != HIP_OK)
        return draft.status;
    if (!handle_is(HANDLE_NODE, node) || node->work.kind != draft.work.kind) {
        work_release(&draft.work);
        return HIP_INVALID_VALUE;
    }
    work_release(&node->work);
    node->work = draft.work;
    return HIP_OK;
}

static struct node *copy_in(const struct graph *clone, const struct node *origin)
{
    for (size_t i = 0; handle_is(HANDLE_GRAPH, clone) && i < clone->nodes.count; i++)
        if (clone->nodes.items[i]->origin == origin)
            return clone->nodes.items[i];
    return NULL;
}

/* The three calls for a kind of node: add it, change it, and change it after instantiation. */
#define NODE_CALLS(add, set, set_instance, draft, ...)                                             \
    HIP_API(add, struct node **node, struct graph *graph, struct node *const *after, size_t count, \
            __VA_ARGS__)                                                                           \
    {                                                                                              \
        return HIP_CALL(add_node(node, graph, after, count, draft));                               \
    }                                                                                              \
    HIP_API(set, struct node *node, __VA_ARGS__)                                                   \
    {                                                                                              \
        return HIP_CALL(change_node(node, draft));                                                 \
    }                                                                                              \
    HIP_API(set_instance, const struct graph *instance, const struct node *node, __VA_ARGS__)      \
    {                                                                                              \
        return HIP_CALL(change_node(copy_in(instance, node), draft));                              \
    }

NODE_CALLS(hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams,
           kernel_draft(params), const struct hip_kernel_node *params)
NODE_CALLS(hipGraphAddMemcpyNode, hipGraphMemcpyNodeSetParams, hipGraphExecMemcpyNodeSetParams,
           copy_draft(params), const struct hip_copy_3d *params)
NODE_CALLS(hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D,
           hipGraphExecMemcpyNodeSetParams1D, linear_copy_draft(to, from, bytes), void *to,
           const void *from, size_t bytes)
NODE_CALLS(hipGraphAddMemcpyNodeToSymbol, hipGraphMemcpyNodeSetParamsToSymbol,
           hipGraphExecMemcpyNodeSetParamsToSymbol,
           symbol_copy_draft(NULL, from, symbol, offset, bytes), const void *symbol,
           const void *from, size_t bytes, size_t offset)
NODE_CALLS(hipGraphAddMemcpyNodeFromSymbol, hipGraphMemcpyNodeSetParamsFromSymbol,
           hipGraphExecMemcpyNodeSetParamsFromSymbol,
           symbol_copy_draft(to, NULL, symbol, offset, bytes), void *to, const void *symbol,
           size_t bytes, size_t offset)
NODE_CALLS(hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams,
           fill_draft(params), const struct hip_fill_node *params)
NODE_CALLS(hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams,
           host_draft(params), const struct host_call *params)
NODE_CALLS(hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent,
           hipGraphExecEventRecordNodeSetEvent, plain_draft(WORK_RECORD_EVENT, event),
           struct event *event)
NODE_CALLS(hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent,
           hipGraphExecEventWaitNodeSetEvent, plain_draft(WORK_WAIT_EVENT, event),
           struct event *event)

HIP_API(hipGraphAddChildGraphNode, struct node **node, struct graph *graph,
        struct node *const *after, size_t count, const struct graph *child)
{
    return HIP_CALL(add_node(node, graph, after, count, child_draft(child)));
}

HIP_API(hipGraphExecChildGraphNodeSetParams, const struct graph *instance, const struct node *node,
        const struct graph *child)
{
    return HIP_CALL(change_node(copy_in(instance, node), child_draft(child)));
}

static enum hip_error enable(struct node *node, bool enabled)
{
    return node ? (node->disabled = !enabled, HIP_OK) : HIP_INVALID_VALUE;
}

HIP_API(hipGraphNodeSetEnabled, const struct graph *instance, const struct node *node,
        unsigned enabled)
{
    return HIP_CALL(enable(copy_in(instance, node), enabled));
}

HIP_API(hipGraphNodeGetEnabled, const struct graph *instance, const struct node *node,
        unsigned *enabled)
{
    return HIP_CALL(copy_in(instance, node) ? HIP_PUT(enabled, !copy_in(instance, node)->disabled)
                                            : HIP_INVALID_VALUE);
}

HIP_API(hipGraphAddEmptyNode, struct node **node, struct graph *graph, struct node *const *after,
        size_t count)
{
    return HIP_CALL(add_node(node, graph, after, count, plain_draft(WORK_NOTHING, NULL)));
}

HIP_API(hipGraphDestroyNode, struct node *node)
{
    return HIP_CALL(handle_is(HANDLE_NODE, node) ? (graph_remove(node), HIP_OK)
                                                 : HIP_INVALID_VALUE);
}

static enum hip_error change_edges(struct graph *graph, struct node *const *from,
                                   struct node *const *to, size_t count, bool add)
{
    if (!graph_has_all(graph, from, count) || !graph_has_all(graph, to, count))
        return HIP_INVALID_VALUE;
    for (size_t i = 0; i < count; i++) {
        if (add)
            node_set_add(&to[i]->after, &from[i], 1);
        else
            node_set_remove(&to[i]->after, from[i]);
    }
    return HIP_OK;
}

HIP_API(hipGraphAddDependencies, struct graph *graph, struct node *const *from,
        struct node *const *to, size_t count)
{
    return HIP_CALL(change_edges(graph, from, to, count, true));
}

HIP_API(hipGraphRemoveDependencies, struct graph *graph, struct node *const *from,
        struct node *const *to, size_t count)
{
    return HIP_CALL(change_edges(graph, from, to, count, false));
}

HIP_API(hipGraphNodeFindInClone, struct node **copy, const struct node *origin,
        const struct graph *clone)
{
    return HIP_CALL(copy_in(clone, origin) ? HIP_PUT(copy, copy_in(clone, origin))
                                           : HIP_INVALID_VALUE);
}

HIP_API(hipGraphCreate, struct graph **graph)
{
    return HIP_CALL(HIP_PUT(graph, graph_new()));
}

HIP_API(hipGraphClone, struct graph **clone, const struct graph *graph)
{
    return HIP_CALL(handle_is(HANDLE_GRAPH, graph) ? HIP_PUT(clone, graph_clone(graph))
                                                   : HIP_INVALID_VALUE);
}

HIP_API(hipGraphInstantiate, struct graph **instance, struct graph *graph)
{
    return HIP_CALL(handle_is(HANDLE_GRAPH, graph) && graph_sort(graph)
                        ? HIP_PUT(instance, graph_clone(graph))
                        : HIP_INVALID_VALUE);
}
HIP_ALIAS(hipGraphInstantiateWithFlags, hipGraphInstantiate);

HIP_API(hipGraphDestroy, struct graph *graph)
{
    return HIP_CALL(handle_is(HANDLE_GRAPH, graph) ? (graph_destroy(graph), HIP_OK)
                                                   : HIP_INVALID_VALUE);
}
HIP_ALIAS(hipGraphExecDestroy, hipGraphDestroy);

HIP_API(hipGraphUpload, const struct graph *instance)
{
    return HIP_CALL(handle_is(HANDLE_GRAPH, instance) ? HIP_OK : HIP_INVALID_VALUE);
}

static enum hip_error launch_graph(const struct graph *instance, const void *stream)
{
    struct draft draft = child_draft(instance);
    return draft.status == HIP_OK ? stream_submit(stream, draft.work) : draft.status;
}

HIP_API(hipGraphLaunch, const struct graph *instance, const void *stream)
{
    return HIP_CALL(launch_graph(instance, stream));
}

HIP_API(hipGraphLaunch_spt, const struct graph *instance, const void *stream)
{
    return hipGraphLaunch(instance, stream_or_per_thread(stream));
}

static bool same_shape(const struct node_set *a, const struct node_set *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->items[i]->work.kind != b->items[i]->work.kind ||
            a->items[i]->after.count != b->items[i]->after.count)
            return false;
    return a->count == b->count;
}

static enum hip_error update(struct graph *instance, struct graph *graph, int *result)
{
    if (!result || !handle_is(HANDLE_GRAPH, instance) || !handle_is(HANDLE_GRAPH, graph) ||
        !graph_sort(graph))
        return HIP_INVALID_VALUE;
    *result = UPDATE_TOPOLOGY_CHANGED;
    if (!same_shape(&instance->nodes, &graph->nodes))
        return HIP_UPDATE_FAILURE;
    for (size_t i = 0; i < graph->nodes.count; i++)
        change_node(instance->nodes.items[i],
                    (struct draft){HIP_OK, work_clone(&graph->nodes.items[i]->work)});
    *result = UPDATE_DONE;
    return HIP_OK;
}

HIP_API(hipGraphExecUpdate, struct graph *instance, struct graph *graph, struct node **culprit,
        int *result)
{
    if (culprit)
        *culprit = NULL;
    return HIP_CALL(update(instance, graph, result));
}
