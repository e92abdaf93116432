// Whether an upload to a repository measured the repository, or only the sender.
#pragma once

#include "model/result.h"

void diagnose_upload(struct measurement *upload, struct result *result);
