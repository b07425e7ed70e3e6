#ifndef GAIA_WRAPPER_DEPFILE_H
#define GAIA_WRAPPER_DEPFILE_H

/* Adds a file to the first rule of a compiler's depfile, in a way that lets the file be deleted
 * later. Does nothing where there is no such depfile. */
void depfile_add(const char *depfile, const char *input);

#endif
