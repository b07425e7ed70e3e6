/* What a linked program or library tells about its kernels. */
#ifndef GAIA_BUILDER_PROGRAM_FILE_H
#define GAIA_BUILDER_PROGRAM_FILE_H

#include "base/error.h"
#include "base/hash.h"
#include "base/strvec.h"
#include "kernel/signature.h"

/* `{0}` is an empty one. */
struct program_file {
    struct buf data;
};

int program_file_read(struct program_file *file, const char *path, struct error *err);
void program_file_release(struct program_file *file);

/* Appends the symbol of each kernel, once. */
void program_file_kernels(const struct program_file *file, struct strvec *symbols);
/* Folds in the code and data, but not the debug information, which names the build's folder. */
void program_file_hash(const struct program_file *file, struct hash *hash);
/* Whether gaia-cc compiled the kernel as a marked one. */
bool program_file_marks(const struct program_file *file, const char *symbol);
/* Fills an empty signature from gaia-cc's note, or else from the symbol's own types. */
int program_file_signature(const struct program_file *file, const char *symbol,
                           struct signature *signature, struct error *err);

#endif
