/* Sums that are products of matrices, whatever their operands are made of. */
#ifndef GAIA_COMPILER_CODEGEN_PRODUCT_H
#define GAIA_COMPILER_CODEGEN_PRODUCT_H

#include "compiler/codegen/draft.h"

/* The sum over `k` of left * right. Only `right` depends on the columns. */
struct product {
    const struct ir_node *k, *left, *right;
    /* Terms that the sum skips have a zero in one operand instead, so a NaN in it may be false. */
    bool padded;
};

/* Splits a sum, or a nest of sums, by what depends on `column`. False if it is no product. */
bool product_split(struct codegen *codegen, const struct ir_node *sum, const struct ir_node *column,
                   struct product *product);
/* Finds which indices of the step are the rows and the columns of its sum, and joins each group into
 * one index. The step keeps those of the batch. False if either group is empty. */
bool product_join(struct codegen *codegen, struct step *step, const struct ir_node *left,
                  const struct ir_node *right, const struct ir_node **row,
                  const struct ir_node **column);
/* Whether an operand's memory is better walked along `k` than along `row`. */
bool product_runs_along_sum(struct codegen *codegen, const struct ir_node *operand,
                            const struct ir_node *row, const struct ir_node *k);
/* The cycles that the matrix unit takes for a tile of 16 x 16 sums and one term; 0 with no unit. */
double product_matrix_cycles(const struct gpu *gpu, enum element type);
/* Declares the readers that gaia_operand needs, for `slices` parts of `rows` x `depth` elements. */
void product_reader(struct draft *draft, const char *name, enum element type,
                    const struct ir_node *operand, const struct ir_node *row,
                    const struct ir_node *k, double rows, double depth, double slices);

#endif
