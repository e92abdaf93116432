// Whether an upload to a repository measured the repository, or only the sender.
#pragma once

#include "model/result.h"

void diagnose_upload(struct measurement *upload, struct result *result);

// Notes the objects that came back wrong, from a repository or from a ladder.
void diagnose_read_back(struct measurement *reads, struct result *result);

// Where an ingest stored, as its findings name it.
static inline const char *ingest_subject(const struct measurement *measurement)
{
    return measurement->target ? measurement->target : measurement->peer;
}
