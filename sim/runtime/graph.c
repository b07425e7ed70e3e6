#include "sim/runtime/graph.h"

#include "sim/runtime/handle.h"
#include "sim/runtime/stream.h"

#include <stdlib.h>

struct work work_host(const struct host_call *call)
{
    return call && call->function ? (struct work){WORK_HOST, .host = *call}
                                  : WORK_REFUSED(HIP_INVALID_VALUE);
}

struct work work_graph(const struct graph *graph)
{
    return handle_is(HANDLE_GRAPH, graph) ? (struct work){WORK_GRAPH, .graph = graph_clone(graph)}
                                          : WORK_REFUSED(HIP_INVALID_VALUE);
}

struct work work_clone(const struct work *work)
{
    struct work copy = *work;
    if (work->kind == WORK_LAUNCH)
        copy.launch.args = xmemdup(work->launch.args, work->launch.arg_bytes);
    else if (work->kind == WORK_GRAPH)
        copy.graph = graph_clone(work->graph);
    return copy;
}

static enum hip_error run_graph(struct graph *graph)
{
    enum hip_error status = graph_sort(graph) ? HIP_OK : HIP_INVALID_VALUE;
    for (size_t i = 0; status == HIP_OK && i < graph->nodes.count; i++)
        if (!graph->nodes.items[i]->disabled)
            status = work_run(&graph->nodes.items[i]->work);
    return status;
}

enum hip_error work_run(const struct work *work)
{
    switch (work->kind) {
    case WORK_LAUNCH:
        return launch_run(&work->launch);
    case WORK_COPY:
    case WORK_FILL:
        return transfer_run(&work->transfer);
    case WORK_HOST:
        work->host.function(work->host.data);
        return HIP_OK;
    case WORK_GRAPH:
        return run_graph(work->graph);
    case WORK_RECORD_EVENT:
        return event_stamp(work->event);
    default:
        return HIP_OK;
    }
}

void work_release(struct work *work)
{
    if (work->kind == WORK_LAUNCH)
        free(work->launch.args);
    else if (work->kind == WORK_GRAPH)
        graph_destroy(work->graph);
    work->kind = WORK_NOTHING;
}

bool node_set_has(const struct node_set *set, const struct node *node)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] == node)
            return true;
    return false;
}

void node_set_add(struct node_set *set, struct node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!node_set_has(set, nodes[i]))
            *ARRAY_PUSH(set->items, set->count) = nodes[i];
}

void node_set_remove(struct node_set *set, const struct node *node)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] != node)
            set->items[kept++] = set->items[i];
    set->count = kept;
}

struct graph *graph_new(void)
{
    return handle_new(HANDLE_GRAPH, sizeof(struct graph));
}

struct graph *graph_clone(const struct graph *graph)
{
    struct graph *clone = graph_new();
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        node->copy = graph_add(clone, work_clone(&node->work), NULL, 0);
        node->copy->origin = node;
        node->copy->disabled = node->disabled;
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        for (size_t j = 0; j < node->after.count; j++)
            node_set_add(&node->copy->after, &node->after.items[j]->copy, 1);
    }
    return clone;
}

static void free_node(struct node *node)
{
    work_release(&node->work);
    free(node->after.items);
    free(node->params);
    handle_free(HANDLE_NODE, node);
}

void graph_destroy(struct graph *graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        free_node(graph->nodes.items[i]);
    free(graph->nodes.items);
    handle_free(HANDLE_GRAPH, graph);
}

struct node *graph_add(struct graph *graph, struct work work, struct node *const *after,
                       size_t after_count)
{
    struct node *node = handle_new(HANDLE_NODE, sizeof *node);
    node->graph = graph;
    node->work = work;
    node_set_add(&node->after, after, after_count);
    *ARRAY_PUSH(graph->nodes.items, graph->nodes.count) = node;
    return node;
}

bool graph_has_all(const struct graph *graph, struct node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!nodes || !handle_is(HANDLE_NODE, nodes[i]) || nodes[i]->graph != graph)
            return false;
    return handle_is(HANDLE_GRAPH, graph);
}

void graph_remove(struct node *node)
{
    struct node_set *nodes = &node->graph->nodes;
    node_set_remove(nodes, node);
    for (size_t i = 0; i < nodes->count; i++)
        node_set_remove(&nodes->items[i]->after, node);
    free_node(node);
}

static bool is_ready(const struct node *node)
{
    for (size_t i = 0; i < node->after.count; i++)
        if (!node->after.items[i]->done)
            return false;
    return true;
}

bool graph_sort(struct graph *graph)
{
    struct node **nodes = graph->nodes.items;
    size_t count = graph->nodes.count;
    for (size_t i = 0; i < count; i++)
        nodes[i]->done = false;
    for (size_t placed = 0; placed < count; placed++) {
        size_t next = placed;
        while (next < count && !is_ready(nodes[next]))
            next++;
        if (next == count)
            return false;
        struct node *node = nodes[next];
        nodes[next] = nodes[placed];
        nodes[placed] = node;
        node->done = true;
    }
    return true;
}
