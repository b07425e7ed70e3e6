/* A contract's text: what is accepted prints as text that is accepted, and admits what it draws. */
#include "tests/fuzz/fuzz.h"

#include "kernel/contract.h"

#include <stdlib.h>

static void check(const struct contract *contract)
{
    struct buf text = {0};
    struct contract again;
    struct shape shape;
    contract_format(contract, &text);
    if (contract_parse(&again, contract->signature, buf_str(&text), true, NULL) < 0 ||
        (contract_spread(contract, 0.5, &shape) && !contract_admits(contract, &shape, NULL)))
        abort();
    contract_release(&again);
    buf_release(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct signature signature = {0};
    signature_add(&signature, "x", ELEMENT_F32, true, true);
    signature_add(&signature, "p", ELEMENT_I32, true, false);
    signature_add(&signature, "m", ELEMENT_I32, false, false);
    signature_add(&signature, "n", ELEMENT_U64, false, false);
    signature_add(&signature, "a", ELEMENT_F32, false, false);
    char *text = xmemdup(data, size);
    struct contract contract;
    if (contract_parse(&contract, &signature, text, true, NULL) == 0)
        check(&contract);
    contract_release(&contract);
    signature_release(&signature);
    free(text);
    return 0;
}
