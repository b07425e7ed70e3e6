/*
 * Runs kernels in the IR for pytorch_samples.py, without the start of a process for each.
 *
 * A block is its length in 8 bytes, and then its bytes. A request is the number of parameters, a block of text and one for
 * each parameter. The reply is a block with what went wrong, and if that is empty, one for each output.
 */
#include "base/file.h"
#include "compiler/ir/ir.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *read_block(uint64_t *size)
{
    if (fd_read_all(STDIN_FILENO, size, sizeof *size) < 0)
        exit(0);
    char *block = xcalloc(*size + 1, 1);
    if (fd_read_all(STDIN_FILENO, block, *size) < 0)
        exit(1);
    return block;
}

static void write_block(const void *block, uint64_t size)
{
    fwrite(&size, sizeof size, 1, stdout);
    fwrite(block, 1, size, stdout);
}

static void answer(const char *text, uint64_t count)
{
    void **args = xcalloc(count, sizeof *args);
    uint64_t *sizes = xcalloc(count, sizeof *sizes);
    for (uint64_t i = 0; i < count; i++)
        args[i] = read_block(&sizes[i]);
    struct error err = {0};
    struct ir *ir = ir_parse(text, &err);
    bool ran = ir && ir->parameter_count == count && ir_interpret(ir, args, &err) == 0;
    const char *fault = ran ? "" : err.kind ? err.message : "the parameters are not those given";
    write_block(fault, strlen(fault));
    for (uint64_t i = 0; i < count; i++) {
        if (ran && ir->tensors[i]->role == IR_ROLE_OUTPUT)
            write_block(args[i], sizes[i]);
        free(args[i]);
    }
    ir_free(ir);
    free(args);
    free(sizes);
}

int main(void)
{
    for (uint64_t count, size; fd_read_all(STDIN_FILENO, &count, sizeof count) == 0;) {
        char *text = read_block(&size);
        answer(text, count);
        free(text);
        fflush(stdout);
    }
    return 0;
}
