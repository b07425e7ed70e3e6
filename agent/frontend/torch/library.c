#include "agent/frontend/torch/library.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/text.h"
#include "cache/cache.h"
#include "kernel/candidate.h"

#include <string.h>

int library_write(const struct frontend *frontend, struct cache *cache, const char *source,
                  const char *path, struct error *err)
{
    SCOPED_TEXT *whole =
        xasprintf("%s%s", source, asset_text("agent/frontend/torch/assets/library.hip"));
    struct hash name = hash_bytes(whole, strlen(whole));
    hash_add_text(&name, frontend->toolchain.identity);
    SCOPED(candidate_build) build = {0};
    if (!cache_blob_get(cache, CACHE_LIBRARIES, name, &build.library)) {
        /* The source has passed the evaluator, so it has been compiled before. */
        struct candidate_job job = {
            &frontend->toolchain, &frontend->kernel,     &frontend->contract, whole,
            .link = true,         .holds_runtime = true, .unconfined = true};
        if (candidate_compile(&job, &build, err) < 0)
            return error_prefix(err, "its library does not build");
        cache_blob_put(cache, CACHE_LIBRARIES, name, build.library.data, build.library.len);
    }
    return file_write(path, build.library.data, build.library.len, err);
}
