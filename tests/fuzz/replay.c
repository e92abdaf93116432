// Runs a fuzz target once on each file named, without libFuzzer.
#include "base/file.h"
#include "target.h"

#include <stdio.h>
#include <stdlib.h>

#define LARGEST_SEED ((size_t)1 << 24)

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        struct error error;
        size_t size;
        char *data = file_read(paths[i], LARGEST_SEED, &size, &error);
        if (!data) {
            fprintf(stderr, "%s\n", error.message);
            return 1;
        }
        fprintf(stderr, "%s\n", paths[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)data, size);
        free(data);
    }
    return 0;
}
