/* Files, folders and paths. Returned strings belong to the caller unless they are const. */
#ifndef GAIA_BASE_FILE_H
#define GAIA_BASE_FILE_H

#include "base/error.h"
#include "base/strvec.h"

/* Appends the file to `out`. A file longer than `limit` bytes is an ERROR_INPUT. */
int file_read(const char *path, size_t limit, struct buf *out, struct error *err);
/* Replaces `out` with a file that a person saved (see text_normalise). Binary data is an error. */
int file_read_text(const char *path, size_t limit, struct buf *out, struct error *err);
/* Appends each line of such a file, trimmed. Empty ones stay, so that the others can be numbered. */
int file_read_lines(const char *path, size_t limit, struct strvec *lines, struct error *err);
/* Writes a temporary file and renames it, so that readers see all or nothing. A path that is no
 * regular file, such as /dev/stdout, is written in place. */
int file_write(const char *path, const void *data, size_t size, struct error *err);
/* The same with a mode, after making missing folders, and flushed to the disk before the rename. */
int file_write_durably(const char *path, const void *data, size_t size, unsigned mode,
                       struct error *err);
/* A file that is not there is no failure. */
int file_remove(const char *path, struct error *err);
bool file_exists(const char *path);

/* Both retry until done, and return -1 with errno set (0 for an early end of input). */
int fd_write_all(int fd, const void *data, size_t size);
int fd_read_all(int fd, void *data, size_t size);

bool dir_exists(const char *path);
/* Makes the folder and its missing parents. */
int dir_make(const char *path, struct error *err);
/* Makes the folder that `path` is to stand in. */
int dir_make_for(const char *path, struct error *err);
/* Appends the paths in a folder that match a shell's pattern, braces included. */
void dir_match(const char *path, const char *pattern, struct strvec *paths);
/* Appends the names in a folder, sorted, without "." and "..". */
int dir_list(const char *path, struct strvec *names, struct error *err);
/* Removes a tree without following links. */
void dir_remove(const char *path);

char *path_join(const char *dir, const char *name);
const char *path_base(const char *path);
char *path_dir(const char *path);
/* The extension with its dot, or "". */
const char *path_extension(const char *path);
/* Resolves links where the path exists, and otherwise joins it to the working folder. */
char *path_absolute(const char *path);
/* The program that exec would run, or NULL. */
char *path_find_program(const char *name);
/* The nearest file called `name` beside or above `start` (a file or folder), or NULL. */
char *path_find_above(const char *start, const char *name);
/* `name` under the folder that the XDG `variable` names, or else under `fallback` in the home
 * folder; NULL where there is neither. */
char *path_in_user_dir(const char *variable, const char *fallback, const char *name);

#endif
