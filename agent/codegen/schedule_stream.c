#include "agent/codegen/product.h"

void schedule_stream(struct offers *offers, const struct step *step)
{
    (void)offers;
    (void)step;
}
