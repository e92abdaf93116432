// Each part of the result declares its fields once, in a table. Creating, copying, freeing, JSON
// in and out, the JSON Schema and redaction all work from those tables.
#pragma once

#include "base/alloc.h"

#include <math.h>
#include <stdint.h>

// A field that holds its "absent" value is left out of the JSON.
enum field_kind {
    FIELD_FIGURE,  // double; absent is NAN. Saved to nine digits.
    FIELD_MOMENT,  // double, seconds since 1970; absent is NAN. Saved to 10 microseconds.
    FIELD_SETTING, // uint64_t that is never 0, such as a depth; absent is 0
    FIELD_INDEX,   // int that may be 0, such as a CPU, node or pid; absent is -1
    FIELD_FLAG,    // bool; absent is false
    FIELD_BOOL,    // bool that is always written
    FIELD_TEXT,    // char *, owned; absent is NULL
    FIELD_CHOICE,  // an enum, written by name; absent is 0
    FIELD_FIGURES, // struct number_list; a NAN in it is null
    FIELD_TEXTS,   // struct text_list
    FIELD_PART,    // a struct held by value; left out when all of it is absent
    FIELD_SECTION, // an owned pointer to a struct; absent is NULL
    FIELD_LIST,    // LIST(struct x *) of owned pointers, which stay valid as the list grows
};

// What a text can give away about its owner.
enum privacy {
    PRIVATE_NOT,       // one of our own words, or a fact about hardware
    PRIVATE_HOST,      // a host name, address or URL
    PRIVATE_PATH,      // a path or a cgroup
    PRIVATE_COMMAND,   // a command line or a process's name
    PRIVATE_NAME,      // a subject, a label or a user's own text, which may be any of those
    PRIVATE_INTERFACE, // a network interface, whose name may be a user's or hold its address
    PRIVATE_PROSE,     // our sentence, which may quote any of those
};

// What a figure becomes when two samples of a series are joined.
enum joining {
    JOIN_MEAN,
    JOIN_LATEST,
    JOIN_LARGEST,
};

struct field {
    const char *name;
    enum field_kind kind;
    size_t offset;
    const char *meaning;
    enum privacy privacy;
    enum joining joining;
    const struct schema *schema; // for PART, SECTION and LIST
    const char *const *choices;  // for CHOICE: "" for absent, the names in order, then NULL
    bool always;                 // a list that is written even when empty
};

struct schema {
    const char *name;
    size_t size;
    const struct field *fields;
    size_t field_count;
};

// Rows of a table. The file defines SCHEMA_OF as the struct first. A member's name is its JSON
// name.
#define FIELD(member, field_kind, ...)                                                             \
    {                                                                                              \
        .name = #member, .kind = FIELD_##field_kind, .offset = offsetof(SCHEMA_OF, member),        \
        .meaning = __VA_ARGS__                                                                     \
    }

// Defines NAME_schema from the table NAME_fields, for struct NAME.
#define DEFINE_SCHEMA(name)                                                                        \
    const struct schema name##_schema = {#name, sizeof(struct name), name##_fields,                \
                                         COUNT_OF(name##_fields)}

// How any FIELD_LIST looks to code that walks the tables.
struct object_list {
    void **items;
    size_t count;
} __attribute__((may_alias));

static inline void *field_in(const struct field *field, const void *object)
{
    return (char *)object + field->offset;
}

// A new object with every field absent.
void *schema_new(const struct schema *schema) __attribute__((returns_nonnull));
void schema_init(const struct schema *schema, void *object);
void *schema_copy(const struct schema *schema, const void *object);
// Releases what the object owns and leaves every field absent.
void schema_clear(const struct schema *schema, void *object);
// Accepts NULL.
void schema_free(const struct schema *schema, void *object);

// Appends a new object to a FIELD_LIST, given by its address.
void *schema_append(const struct schema *schema, void *list) __attribute__((returns_nonnull));
void schema_free_list(const struct schema *schema, void *list);

// Calls `visit` on every text in the object, at any depth; it may replace the text.
typedef void text_visitor(char **text, const struct field *field, void *context);
void schema_visit_texts(const struct schema *schema, void *object, text_visitor *visit,
                        void *context);

static inline bool known(double figure)
{
    return !isnan(figure);
}
