/* Where Gaia's other files are. Everything is relative to the running program, so the tree can move. */
#ifndef GAIA_BASE_INSTALL_H
#define GAIA_BASE_INSTALL_H

/* The absolute path of `relative` in the tree, such as "bin/gaia" or "lib/gaia/sim". Caller frees. */
char *install_path(const char *relative);

#endif
