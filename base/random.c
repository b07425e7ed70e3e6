#include "base/random.h"

#include "base/alloc.h"

#include <unistd.h>

uint64_t random_secret(void)
{
    uint64_t bits;
    if (getentropy(&bits, sizeof(bits)) < 0)
        BUG("the system gives no random numbers");
    return bits;
}
