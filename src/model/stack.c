#include "model/stack.h"

#include "base/text.h"

#include <string.h>

// Enough for any real stack; a result from a file could describe one that never ends.
#define DEEPEST 12
#define LONGEST_TEXT 2000

struct walk {
    const struct device_list *devices;
    char *text;
    int depth;
};

static void add_names(struct walk *walk, const struct text_list *names);

static void add_device(struct walk *walk, const char *name)
{
    text_append(&walk->text, "%s", name);
    const struct block_device *device = device_find(walk->devices, name);
    if (!device || walk->depth >= DEEPEST)
        return;
    if (device->label)
        text_append(&walk->text, " (%s %s)", device_kind_names[device->kind], device->label);
    else if (device->raid_level)
        text_append(&walk->text, " (%s%s)", device->raid_level,
                    device->degraded ? ", degraded" : "");
    else if (device->paths.count > 0)
        text_append(&walk->text, " (%zu path%s)", device->paths.count,
                    plural((double)device->paths.count));
    if (device->backing_file)
        text_append(&walk->text, " > %s", device->backing_file);
    if (device->below.count > 0) {
        text_append(&walk->text, " > ");
        walk->depth++;
        add_names(walk, &device->below);
        walk->depth--;
    }
}

static void add_names(struct walk *walk, const struct text_list *names)
{
    for (size_t i = 0; i < names->count; i++) {
        text_append(&walk->text, "%s", i > 0 ? ", " : names->count > 1 ? "[" : "");
        if (strlen(walk->text) > LONGEST_TEXT) {
            text_append(&walk->text, "...");
            break;
        }
        add_device(walk, names->items[i]);
    }
    if (names->count > 1)
        text_append(&walk->text, "]");
}

char *stack_describe(const struct mount *mount, const struct device_list *devices)
{
    struct walk walk = {devices, text_copy("")};
    if (mount->upper_mount)
        text_append(&walk.text, "%s > ", mount->upper_mount);
    if (mount->devices.count > 0)
        add_names(&walk, &mount->devices);
    else if (mount->memory_backed)
        text_append(&walk.text, "memory");
    else if (mount->network && mount->source)
        text_append(&walk.text, "%s (network)", mount->source);
    else
        text_append(&walk.text, "no visible device");
    return walk.text;
}
