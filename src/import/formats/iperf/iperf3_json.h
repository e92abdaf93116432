// The JSON of iperf3 -J.
#pragma once

#include "import/importer.h"

bool iperf3_is_document(const json_t *json);
void iperf3_read_document(struct reading *reading, const json_t *json, uint64_t line);
