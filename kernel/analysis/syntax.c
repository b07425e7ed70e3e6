#include "kernel/analysis/syntax.h"

#include <stdlib.h>

void kernel_syntax_free(struct kernel_syntax *syntax)
{
    if (!syntax)
        return;
    free(syntax->before);
    free(syntax->template_head);
    free(syntax->parameters);
    free(syntax->body);
    free(syntax->after);
    free(syntax->scope);
    free(syntax->arguments);
    json_decref(syntax->function);
    json_decref(syntax->callees);
    free(syntax);
}
