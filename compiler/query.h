/* What both the lifter and the code generator ask of expressions in normal form. */
#ifndef GAIA_COMPILER_QUERY_H
#define GAIA_COMPILER_QUERY_H

#include "compiler/ir/algebra.h"
#include "compiler/ir/ir.h"
#include "compiler/ir/prove.h"

/* Text, and a copy of an object, that live as long as the pool. */
#define pool_format(pool, ...) arena_printf(&(pool)->arena, __VA_ARGS__)
#define pool_copy(pool, object) arena_own(&(pool)->arena, xmemdup(object, sizeof *(object)))

/* The distinct nodes under some roots, operands first. */
struct ir_list ir_nodes_under(const node_ref *roots, size_t count);
/* Those of each statement in turn. */
struct ir_list ir_kernel_nodes(const struct ir *ir);

/* ir_identity() in the type of a node. */
node_ref ir_identity_for(enum ir_op op, node_ref like);
/* ir_apply() with a constant. */
node_ref ir_by(enum ir_op op, node_ref node, int64_t constant);
/* ir_substitute() for one index. */
node_ref ir_with(node_ref node, node_ref index, node_ref value);
/* A new index with the name and the start of another. */
node_ref ir_index_up_to(node_ref like, node_ref high);
/* A reduction or a fold, with another index in place of its own. */
node_ref ir_rebind(node_ref loop, node_ref index);
/* Whether it uses a state of a fold that stands around it. */
bool ir_reads_state(node_ref node);
/* Whether a fold among the nodes has a length that depends on no data, but on the index other than
 * through a division. Releases the list. */
bool ir_ends_a_fold(struct ir_list nodes, node_ref index);

/* As with ir_is_natural(), false may mean only that it is not sure. */
bool ir_is_positive(node_ref node);
bool ir_is_multiple(node_ref node, node_ref of);
/*
 * Whether two offsets differ at any two points. They may be those of two fields of records, such as
 * 4 * i and 4 * j + 1, or of two arrays in one buffer, such as i and n + j, or of other columns
 * of rows, such as 8 * row[i] + j and 8 * row[k] + 6 for j < 6.
 */
bool ir_never_meet(const struct ir_facts *facts, node_ref a, node_ref b);

/* The terms of a sum of integers in which data have no part. */
node_ref ir_without_data(node_ref sum);

/* Whether it is a quotient or a remainder of integers. */
bool ir_is_division(node_ref node);
bool ir_is_call(node_ref node, const char *function);
bool ir_is_reduction(node_ref node, enum ir_op op);

struct contract;
/* Whether the contract lets a buffer be the same memory as some other. */
bool contract_is_aliased(const struct contract *contract, size_t parameter);

#endif
