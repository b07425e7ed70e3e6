#include "base/install.h"

#include "base/file.h"
#include "base/text.h"

char *install_path(const char *relative)
{
    /* Programs stand one folder below the root (bin/), or two (lib/gaia/). */
    char *path = path_absolute("/proc/self/exe");
    text_replace(&path, path_dir(path));
    for (int up = text_ends_with(path, "/lib/gaia") ? 2 : 1; up > 0; up--)
        text_replace(&path, path_dir(path));
    text_replace(&path, path_join(path, relative));
    return path;
}
