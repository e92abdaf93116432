// Walks through a text, and offers its lines and JSON documents to importers.
#pragma once

#include "import/importer.h"

// `importers` ends with NULL. The text is changed on the way.
void transcript_read(struct import_context *import, char *text,
                     const struct importer *const *importers, uint64_t transfer_bytes);
