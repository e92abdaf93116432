#include "base/sysfile.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_FILE ((size_t)64 << 20)

static const char *chosen_root;

void sysfile_set_root(const char *root)
{
    chosen_root = root;
}

const char *sysfile_root(void)
{
    const char *root = chosen_root ? chosen_root : getenv("IOCEIL_SYSROOT");
    return root ? root : "";
}

// Declares `full`, the rooted path, from the enclosing function's format and arguments.
#define ROOTED_PATH(full, path)                                                                    \
    char full[PATH_MAX];                                                                           \
    va_list arguments;                                                                             \
    va_start(arguments, path);                                                                     \
    put_under_root(full, path, arguments);                                                         \
    va_end(arguments)

__attribute__((format(printf, 2, 0))) static void put_under_root(char full[PATH_MAX],
                                                                 const char *path, va_list values)
{
    const size_t used = (size_t)snprintf(full, PATH_MAX, "%.*s", PATH_MAX / 2, sysfile_root());
    vsnprintf(full + used, PATH_MAX - used, path, values);
}

static char *read_text(const char *full)
{
    const int fd = open(full, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    size_t length;
    char *text = file_read_descriptor(fd, LARGEST_FILE, &length);
    close(fd);
    if (text && length > 0 && text[length - 1] == '\n')
        text[length - 1] = '\0';
    return text;
}

static double leading_number(const char *text)
{
    char *end;
    const double number = strtod(text, &end);
    return end == text ? NAN : number;
}

char *sysfile_text(const char *path, ...)
{
    ROOTED_PATH(full, path);
    return read_text(full);
}

double sysfile_number(const char *path, ...)
{
    ROOTED_PATH(full, path);
    char *text = read_text(full);
    const double number = text ? leading_number(text) : NAN;
    free(text);
    return number;
}

bool sysfile_exists(const char *path, ...)
{
    ROOTED_PATH(full, path);
    return access(full, F_OK) == 0;
}

char *sysfile_resolve(const char *path, ...)
{
    ROOTED_PATH(full, path);
    char resolved[PATH_MAX];
    char root[PATH_MAX];
    if (!realpath(full, resolved))
        return NULL;
    const bool rooted = realpath(sysfile_root(), root) && root[1] && text_starts(resolved, root);
    return text_copy(resolved + (rooted ? strlen(root) : 0));
}

void sysfile_list(struct text_list *names, const char *path, ...)
{
    ROOTED_PATH(full, path);
    struct dirent **entries;
    const int count = scandir(full, &entries, NULL, versionsort);
    if (count < 0)
        return;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            text_list_add(names, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

double sysfile_field(const char *text, const char *key)
{
    const size_t length = strlen(key);
    for (const char *at = text ? strstr(text, key) : NULL; at; at = strstr(at + 1, key)) {
        const size_t separators = strspn(at + length, ":= \t");
        if (separators > 0 && (at == text || isspace((unsigned char)at[-1])))
            return leading_number(at + length + separators);
    }
    return NAN;
}
