// Several results, each with the name of the file that it came from.
#pragma once

#include "model/result.h"

// All zeros is empty.
struct result_files {
    LIST(struct result *) results;
    struct text_list files;
};

static inline void result_files_free(struct result_files *all)
{
    schema_free_list(&result_schema, &all->results);
    text_list_free(&all->files);
}
