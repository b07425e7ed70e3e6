/* Graphs of work. */
#ifndef GAIA_SIM_RUNTIME_GRAPH_H
#define GAIA_SIM_RUNTIME_GRAPH_H

#include "sim/runtime/work.h"

/* A list of nodes, which it does not own. `{0}` is an empty one; free `items`. */
struct node_set {
    struct node **items;
    size_t count;
};

/* A hipGraphNode_t. */
struct node {
    struct graph *graph;
    struct work work;
    struct node_set after;     /* its dependencies */
    const struct node *origin; /* what it is a copy of; only ever compared */
    struct node *copy;         /* scratch for graph_clone() */
    void **params;             /* owned; what hipGraphKernelNodeGetParams() last gave out */
    bool disabled;
    bool done; /* scratch for walks */
};

/* A hipGraph_t, and also a hipGraphExec_t. */
struct graph {
    struct node_set nodes; /* owned */
};

bool node_set_has(const struct node_set *set, const struct node *node);
/* Adds the nodes that are not yet there. */
void node_set_add(struct node_set *set, struct node *const *nodes, size_t count);
void node_set_remove(struct node_set *set, const struct node *node);

struct graph *graph_new(void);
struct graph *graph_clone(const struct graph *graph);
void graph_destroy(struct graph *graph);

/* Takes over `work`. */
struct node *graph_add(struct graph *graph, struct work work, struct node *const *after,
                       size_t after_count);
void graph_remove(struct node *node);

/* Whether these pointers, which come from the program, are a graph and nodes of it. */
bool graph_has_all(const struct graph *graph, struct node *const *nodes, size_t count);

/* Puts every node after its dependencies. Returns false if they form a cycle. */
bool graph_sort(struct graph *graph);

#endif
