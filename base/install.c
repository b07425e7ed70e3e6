#include "base/install.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>

static char *parent_of(char *path)
{
    char *parent = path_dir(path);
    free(path);
    return parent;
}

char *install_path(const char *relative)
{
    /* Programs stand one folder below the root (bin/), or two (lib/gaia/). */
    char *dir = parent_of(path_absolute("/proc/self/exe"));
    if (text_ends_with(dir, "/lib/gaia"))
        dir = parent_of(dir);
    char *root = parent_of(dir);
    char *path = path_join(root, relative);
    free(root);
    return path;
}
