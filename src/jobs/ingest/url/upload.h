// An ingest's workload, put into a real repository by HTTP.
#pragma once

#include "jobs/ingest/job.h"
#include "run/steps.h"

// What is kept on a server at a time, unless --objects asks for more.
#define UPLOAD_DEFAULT_BYTES (512 * MIB)

// Adds a step that gives a total for each number of workers. One that fails leaves a finding, and
// the list goes on. All the arguments must outlast the steps.
int upload_add(struct step_list *steps, const struct ingest_job *job,
               const struct workload *workload, const char *url, struct error *error);

// That step's parts, for a caller with more to do between them. The upload belongs to the steps.
struct upload *upload_new(struct step_list *steps, const struct ingest_job *job,
                          const struct workload *workload, const char *url, struct error *error);
void upload_describe(const struct upload *upload, struct plan *plan);
// Tries the repository, and says whether the workload can be sent. Close it either way.
bool upload_open(struct upload *upload, struct result *result);
// May be called in a child process.
void upload_send(const struct upload *upload, struct result *result);
void upload_close(struct upload *upload, struct result *result);

// As it is sent, once it has been fitted to the server's room.
const struct workload *upload_workload(const struct upload *upload);
