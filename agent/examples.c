#include "agent/prompt.h"

void examples_find(const struct tune_request *request, struct strvec *examples)
{
    (void)request;
    (void)examples;
}
