#include "kernel/analysis/syntax.h"

#include <stdlib.h>

void kernel_syntax_free(struct kernel_syntax *syntax)
{
    free(syntax);
}
