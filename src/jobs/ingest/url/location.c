#include "jobs/ingest/url/location.h"

#include "base/text.h"
#include "jobs/ingest/url/site.h"

#include <string.h>

#define S3_SCHEME "s3://"
#define BUCKET_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define OLD_BUCKET_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._" // which no host name can carry
#define MAX_PREFIX_BYTES 900                              // of a key's 1,024

static int check_prefix(const char *prefix, struct error *error)
{
    char *printable = text_as_printable(prefix);
    char *path = text_format("/%s", prefix);
    const bool plain = text_equal(printable, prefix) && !strstr(path, "//") &&
                       !strstr(path, "/./") && !strstr(path, "/../");
    free(printable);
    free(path);
    if (plain && strlen(prefix) <= MAX_PREFIX_BYTES)
        return 0;
    return REFUSE(
        error,
        "cannot use that prefix: stores disagree on what it means. Give up to %d bytes of "
        "UTF-8, without control characters, //, /./ or /../.",
        MAX_PREFIX_BYTES);
}

// A store of one's own takes the bucket in the path, and AWS in the host's name.
static int find_bucket(struct location *location, const char *bucket, struct error *error)
{
    const struct s3_account *account = &location->account;
    const char *domain = text_starts(account->region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    const bool in_path = account->endpoint || strpbrk(bucket, OLD_BUCKET_LETTERS);
    char *endpoint = account->endpoint ? text_copy(account->endpoint)
                                       : text_format("https://%s%ss3.%s.%s", in_path ? "" : bucket,
                                                     in_path ? "" : ".", account->region, domain);
    char *base = http_base_url(endpoint, error);
    free(endpoint);
    if (!base)
        return REFUSE(error, "cannot use the S3 endpoint that is set. Write AWS_ENDPOINT_URL like "
                             "https://host:9000, with no password or query.");
    char *prefix = http_escape(location->prefix, "/");
    location->bucket_url = text_format("%s%s", base, in_path ? bucket : "");
    location->url = text_format("%s%s%s", location->bucket_url, in_path ? "/" : "", prefix);
    free(prefix);
    free(base);
    return 0;
}

// As in other S3 tools, the prefix is taken as it is typed: it has no escapes.
static int read_s3(struct location *location, const char *url, struct error *error)
{
    location->kind = &s3_repository;
    location->name = text_format("%s%s", url, url[strlen(url) - 1] == '/' ? "" : "/");
    const char *start = location->name + strlen(S3_SCHEME);
    const size_t length = strspn(start, BUCKET_LETTERS OLD_BUCKET_LETTERS);
    // This does not quote the URL, which may hold a secret.
    if (length == 0 || start[0] == '.' || start[length] != '/')
        return REFUSE(error, "cannot find a bucket's name in that URL. Write it like "
                             "s3://BUCKET/PREFIX. The server goes in AWS_ENDPOINT_URL, and the "
                             "keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
    location->prefix = text_copy(start + length + 1);
    if (check_prefix(location->prefix, error) < 0 || s3_account_load(&location->account, error) < 0)
        return -1;
    char *bucket = text_copy_part(start, length);
    const int status = find_bucket(location, bucket, error);
    free(bucket);
    return status;
}

int location_read(struct location *location, const char *url, struct error *error)
{
    *location = (struct location){0};
    if (strncasecmp(url, S3_SCHEME, strlen(S3_SCHEME)) == 0)
        return read_s3(location, url, error);
    location->kind = &webdav_repository;
    location->url = http_base_url(url, error);
    location->name = text_copy(location->url);
    return location->url ? 0 : -1;
}

void location_free(struct location *location)
{
    s3_account_free(&location->account);
    free(location->name);
    free(location->url);
    free(location->bucket_url);
    free(location->prefix);
    *location = (struct location){0};
}
