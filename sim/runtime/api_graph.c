/* HIP's entry points that build, change and launch graphs. */
#include "sim/runtime/handle.h"
#include "sim/runtime/stream.h"

/* hipGraphExecUpdateResult */
enum {
    UPDATE_DONE = 0,
    UPDATE_TOPOLOGY_CHANGED = 2
};

static struct work kernel_work(const struct hip_kernel_node *node)
{
    if (!node)
        return WORK_REFUSED(HIP_INVALID_VALUE);
    struct launch launch = {node->stub, node->grid, node->block, .lds_bytes = node->lds_bytes};
    return work_launch(launch, node->params, node->extra);
}

static struct work fill_work(const struct hip_fill_node *node)
{
    if (!node || (node->element_bytes != 1 && node->element_bytes != 2 && node->element_bytes != 4))
        return WORK_REFUSED(HIP_INVALID_VALUE);
    return work_fill((struct place){node->to, node->pitch}, node->value, node->element_bytes,
                     (struct hip_size3){node->width, node->height, 1});
}

static struct work plain_work(enum work_kind kind, struct event *event)
{
    return (struct work){kind, .event = event};
}

static enum hip_error refuse(struct work work)
{
    work_release(&work);
    return work.refusal ? work.refusal : HIP_INVALID_VALUE;
}

static enum hip_error add_node(struct node **out, struct graph *graph, struct node *const *after,
                               size_t count, struct work work)
{
    if (work.refusal || !out || !graph_has_all(graph, after, count))
        return refuse(work);
    *out = graph_add(graph, work, after, count);
    return HIP_OK;
}

static enum hip_error change_node(struct node *node, struct work work)
{
    if (work.refusal || !handle_is(HANDLE_NODE, node) || node->work.kind != work.kind)
        return refuse(work);
    work_release(&node->work);
    node->work = work;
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
#define NODE_CALLS(add, set, set_instance, work, ...)                                  \
    HIP_API(add, add_node(node, graph, after, count, work), struct node **node,        \
            struct graph *graph, struct node *const *after, size_t count, __VA_ARGS__) \
    HIP_API(set, change_node(node, work), struct node *node, __VA_ARGS__)              \
    HIP_API(set_instance, change_node(copy_in(instance, node), work),                  \
            const struct graph *instance, const struct node *node, __VA_ARGS__)

NODE_CALLS(hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams,
           kernel_work(params), const struct hip_kernel_node *params);
NODE_CALLS(hipGraphAddMemcpyNode, hipGraphMemcpyNodeSetParams, hipGraphExecMemcpyNodeSetParams,
           work_copy_3d(params), const struct hip_copy_3d *params);
NODE_CALLS(hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D,
           hipGraphExecMemcpyNodeSetParams1D, work_copy_1d(to, from, bytes), void *to,
           const void *from, size_t bytes);
NODE_CALLS(hipGraphAddMemcpyNodeToSymbol, hipGraphMemcpyNodeSetParamsToSymbol,
           hipGraphExecMemcpyNodeSetParamsToSymbol,
           work_copy_symbol(NULL, from, symbol, offset, bytes), const void *symbol,
           const void *from, size_t bytes, size_t offset);
NODE_CALLS(hipGraphAddMemcpyNodeFromSymbol, hipGraphMemcpyNodeSetParamsFromSymbol,
           hipGraphExecMemcpyNodeSetParamsFromSymbol,
           work_copy_symbol(to, NULL, symbol, offset, bytes), void *to, const void *symbol,
           size_t bytes, size_t offset);
NODE_CALLS(hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams,
           fill_work(params), const struct hip_fill_node *params);
NODE_CALLS(hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams,
           work_host(params), const struct host_call *params);
NODE_CALLS(hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent,
           hipGraphExecEventRecordNodeSetEvent, plain_work(WORK_RECORD_EVENT, event),
           struct event *event);
NODE_CALLS(hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent,
           hipGraphExecEventWaitNodeSetEvent, plain_work(WORK_WAIT_EVENT, event),
           struct event *event);
HIP_API(hipGraphAddChildGraphNode, add_node(node, graph, after, count, work_graph(child)),
        struct node **node, struct graph *graph, struct node *const *after, size_t count,
        const struct graph *child);
HIP_API(hipGraphExecChildGraphNodeSetParams,
        change_node(copy_in(instance, node), work_graph(child)), const struct graph *instance,
        const struct node *node, const struct graph *child);

static enum hip_error enable(struct node *node, bool enabled)
{
    return node ? (node->disabled = !enabled, HIP_OK) : HIP_INVALID_VALUE;
}

HIP_API(hipGraphNodeSetEnabled, enable(copy_in(instance, node), enabled),
        const struct graph *instance, const struct node *node, unsigned enabled);
HIP_API(hipGraphNodeGetEnabled,
        copy_in(instance, node) ? HIP_PUT(enabled, !copy_in(instance, node)->disabled)
                                : HIP_INVALID_VALUE,
        const struct graph *instance, const struct node *node, unsigned *enabled);
HIP_API(hipGraphAddEmptyNode, add_node(node, graph, after, count, plain_work(WORK_NOTHING, NULL)),
        struct node **node, struct graph *graph, struct node *const *after, size_t count);
HIP_API(hipGraphDestroyNode,
        handle_is(HANDLE_NODE, node) ? (graph_remove(node), HIP_OK) : HIP_INVALID_VALUE,
        struct node *node);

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

HIP_API(hipGraphAddDependencies, change_edges(graph, from, to, count, true), struct graph *graph,
        struct node *const *from, struct node *const *to, size_t count);
HIP_API(hipGraphRemoveDependencies, change_edges(graph, from, to, count, false),
        struct graph *graph, struct node *const *from, struct node *const *to, size_t count);
HIP_API(hipGraphNodeFindInClone,
        copy_in(clone, origin) ? HIP_PUT(copy, copy_in(clone, origin)) : HIP_INVALID_VALUE,
        struct node **copy, const struct node *origin, const struct graph *clone);
HIP_API(hipGraphCreate, HIP_PUT(graph, graph_new()), struct graph **graph);
HIP_API(hipGraphClone,
        handle_is(HANDLE_GRAPH, graph) ? HIP_PUT(clone, graph_clone(graph)) : HIP_INVALID_VALUE,
        struct graph **clone, const struct graph *graph);
HIP_API(hipGraphInstantiate,
        handle_is(HANDLE_GRAPH, graph) && graph_sort(graph) ? HIP_PUT(instance, graph_clone(graph))
                                                            : HIP_INVALID_VALUE,
        struct graph **instance, struct graph *graph);
HIP_ALIAS(hipGraphInstantiateWithFlags, hipGraphInstantiate);
HIP_API(hipGraphDestroy,
        handle_is(HANDLE_GRAPH, graph) ? (graph_destroy(graph), HIP_OK) : HIP_INVALID_VALUE,
        struct graph *graph);
HIP_ALIAS(hipGraphExecDestroy, hipGraphDestroy);
HIP_API(hipGraphUpload, handle_is(HANDLE_GRAPH, instance) ? HIP_OK : HIP_INVALID_VALUE,
        const struct graph *instance);
HIP_STREAM_API(hipGraphLaunch, stream_submit(stream, work_graph(instance)),
               const struct graph *instance, const void *stream);

static bool same_shape(const struct node_set *a, const struct node_set *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->items[i]->work.kind != b->items[i]->work.kind ||
            a->items[i]->after.count != b->items[i]->after.count)
            return false;
    return a->count == b->count;
}

static enum hip_error update(struct graph *instance, struct graph *graph, struct node **culprit,
                             int *result)
{
    if (culprit)
        *culprit = NULL;
    if (!result || !handle_is(HANDLE_GRAPH, instance) || !handle_is(HANDLE_GRAPH, graph) ||
        !graph_sort(graph))
        return HIP_INVALID_VALUE;
    *result = UPDATE_TOPOLOGY_CHANGED;
    if (!same_shape(&instance->nodes, &graph->nodes))
        return HIP_UPDATE_FAILURE;
    for (size_t i = 0; i < graph->nodes.count; i++)
        change_node(instance->nodes.items[i], work_clone(&graph->nodes.items[i]->work));
    *result = UPDATE_DONE;
    return HIP_OK;
}

HIP_API(hipGraphExecUpdate, update(instance, graph, culprit, result), struct graph *instance,
        struct graph *graph, struct node **culprit, int *result);
