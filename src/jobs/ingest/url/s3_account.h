// The keys, region and endpoint for S3, from the AWS_* variables and the files in ~/.aws. No
// metadata or token service is ever asked.
#pragma once

#include "jobs/ingest/url/http.h"

struct s3_account {
    char *key_id, *secret, *region;
    char *session_token, *endpoint, *ca_bundle; // each may be NULL
};

// Free the account whatever this returns.
int s3_account_load(struct s3_account *account, struct error *error);
void s3_account_free(struct s3_account *account);

// Appends the headers of Signature Version 4. The URL's path and query must be in canonical form:
// escaped by http_escape, sorted, and with = after every name. An object's contents are not signed.
void s3_sign(const struct s3_account *account, const struct http_request *request,
             struct text_list *headers);
