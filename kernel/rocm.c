#include "kernel/rocm.h"

#include "base/file.h"

#include <stdlib.h>

void rocm_roots(struct strvec *roots)
{
    const char *named = getenv("ROCM_PATH");
    if (named && *named)
        strvec_push(roots, named);
    strvec_push(roots, "/opt/rocm");
    char *fetched = path_in_user_dir("XDG_DATA_HOME", ".local/share", "gaia/rocm7");
    if (fetched)
        strvec_take(roots, fetched);
}
