/* Tables and lists of nodes. */
#include "compiler/ir/node.h"

#include <stdlib.h>

struct ir_map_slot {
    node_ref key;
    const void *value;
};

static struct ir_map_slot *find_slot(const struct ir_map *map, node_ref node)
{
    size_t at = node->id * (size_t)2654435761U;
    for (;; at++) {
        struct ir_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->key || slot->key == node)
            return slot;
    }
}

const void *ir_map_get(const struct ir_map *map, node_ref node)
{
    return map->capacity ? find_slot(map, node)->value : NULL;
}

static void grow(struct ir_map *map)
{
    struct ir_map old = *map;
    map->capacity = old.capacity ? old.capacity * 4 : 32;
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *find_slot(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void ir_map_put(struct ir_map *map, node_ref node, const void *value)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct ir_map_slot *slot = find_slot(map, node);
    map->count += !slot->key;
    *slot = (struct ir_map_slot){node, value};
}

struct ir_map ir_map_of(const node_ref *from, const node_ref *to, size_t count)
{
    struct ir_map map = {0};
    for (size_t i = 0; i < count; i++)
        ir_map_put(&map, from[i], to[i]);
    return map;
}

void ir_map_release(struct ir_map *map)
{
    free(map->slots);
    *map = (struct ir_map){0};
}

void ir_list_push(struct ir_list *list, node_ref node)
{
    *ARRAY_PUSH(list->items, list->count) = node;
}

void ir_list_release(struct ir_list *list)
{
    free(list->items);
}

node_ref *ir_list_end(struct ir_list list)
{
    ir_list_push(&list, NULL);
    return list.items;
}

void ir_items_release(node_ref **items)
{
    free(*items);
}

bool ir_list_contains(const struct ir_list *list, node_ref node)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == node)
            return true;
    return false;
}

void ir_collect(node_ref root, struct ir_map *seen, struct ir_list *out)
{
    if (ir_map_get(seen, root))
        return;
    ir_map_put(seen, root, root);
    for (unsigned i = 0; i < root->count; i++)
        ir_collect(root->args[i], seen, out);
    ir_list_push(out, root);
}

struct ir_list ir_nodes(node_ref root)
{
    SCOPED(ir_map) seen = {0};
    struct ir_list nodes = {0};
    ir_collect(root, &seen, &nodes);
    return nodes;
}
