// Where a --url leads. Working that out contacts nothing.
#pragma once

#include "jobs/ingest/url/http.h"

// The keys, region and endpoint for S3, from the AWS_* variables and the files in ~/.aws. No
// metadata or token service is ever asked.
struct s3_account {
    char *key_id, *secret, *region;
    char *session_token, *endpoint, *ca_bundle; // each may be NULL
};

// Free the account whatever this returns.
int s3_account_load(struct s3_account *account, struct error *error);
void s3_account_free(struct s3_account *account);

// All zeros is none.
struct location {
    const struct repository *kind;
    char *name; // as the user knows it, with a final slash
    char *url;  // what to ask for over HTTP, likewise

    // S3 only.
    struct s3_account account;
    char *bucket_url; // without a final slash, unless that is all of its path
    char *prefix;     // of the keys: empty, or with a final slash
};

// Free the location whatever this returns.
int location_read(struct location *location, const char *url, struct error *error);
void location_free(struct location *location);
