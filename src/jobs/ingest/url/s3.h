// What the files of the S3 repository share.
#pragma once

#include "jobs/ingest/url/client.h"

// s3_multipart.c
uint64_t s3_part_bytes(uint64_t object_bytes);
struct http_reply s3_put_parts(struct site_client *client, uint64_t number,
                               const struct http_request *whole);
struct http_reply s3_try_parts(struct site_client *client);
// Aborts every upload of the site's that is unfinished, and says whether all are gone.
bool s3_abort_uploads(struct site_client *client);

// s3_signature.c
// Appends the headers of Signature Version 4. The URL's path and query must be in canonical form:
// escaped by http_escape, sorted, and with = after every name. An object's contents are not signed.
void s3_sign(const struct site_client *client, const struct http_request *request,
             struct text_list *headers);

// s3_delete.c
bool s3_clear(struct site_client *client);

// Asks the bucket about the keys that start with `start`. `query` is "uploads" or "versions".
struct http_reply s3_list(struct site_client *client, const char *query, const char *start);
