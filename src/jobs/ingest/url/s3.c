// S3: its table of operations, and what its errors mean.
#include "jobs/ingest/url/s3.h"

#include "base/text.h"
#include "base/units.h"
#include "jobs/ingest/url/xml.h"

#include <stdio.h>
#include <string.h>

// AWS allows 15 minutes, and other stores as little as 5.
#define SKEWED_SECONDS 300

enum s3_fault {
    FAULT_OTHER,
    FAULT_KEYS,
    FAULT_TOKEN,
    FAULT_BUCKET,
    FAULT_REGION,
    FAULT_CLOCK,
};

static const struct {
    const char *code;
    enum s3_fault fault;
} faults[] = {
    {"InvalidAccessKeyId", FAULT_KEYS},
    {"SignatureDoesNotMatch", FAULT_KEYS},
    {"ExpiredToken", FAULT_TOKEN},
    {"InvalidToken", FAULT_TOKEN},
    {"InvalidTokenId", FAULT_TOKEN},
    {"NoSuchBucket", FAULT_BUCKET},
    {"AuthorizationHeaderMalformed", FAULT_REGION},
    {"PermanentRedirect", FAULT_REGION},
    {"IllegalLocationConstraintException", FAULT_REGION},
    {"RequestTimeTooSkewed", FAULT_CLOCK},
};

static const char *const remedies[] = {
    [FAULT_KEYS] =
        "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile in ~/.aws/credentials.",
    [FAULT_TOKEN] = "Get new keys and a new AWS_SESSION_TOKEN.",
    [FAULT_BUCKET] = "Create the bucket, or check its name and AWS_ENDPOINT_URL.",
    [FAULT_REGION] = "Set AWS_REGION to the bucket's region.",
    [FAULT_CLOCK] = "Set the clock that is wrong: requests are signed with the time.",
};

struct http_reply s3_list(struct site_client *client, const char *query, const char *start)
{
    char *prefix = http_escape(start, "");
    char *url = text_format("%s?prefix=%s&%s=", client->site->location->bucket_url, prefix, query);
    const struct http_reply reply = client_send(client, &(struct http_request){"GET", url});
    free(url);
    free(prefix);
    return reply;
}

// Some stores would make a missing bucket at the first PUT. A refusal to say is no obstacle.
static struct http_reply find_bucket(struct site_client *client)
{
    char *url = text_format("%s?location=", client->site->location->bucket_url);
    const struct http_reply reply = client_send(client, &(struct http_request){"GET", url});
    free(url);
    return !reply.status || reply.no_bucket ? reply : (struct http_reply){.status = 200};
}

static enum s3_fault fault_of(const char *code)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (text_equal(code, faults[i].code))
            return faults[i].fault;
    return FAULT_OTHER;
}

static const char *remedy_for(const struct http_reply *reply, enum s3_fault fault, const char *code)
{
    if (fault != FAULT_OTHER)
        return remedies[fault];
    if (reply->full)
        return "The store or the bucket's quota is full: use fewer --objects.";
    if (reply->status == 401 || reply->status == 403)
        return "Check the keys, and that they may put, get and delete there. A bucket with "
               "versions also needs s3:ListBucketVersions and s3:DeleteObjectVersion, and large "
               "objects s3:AbortMultipartUpload.";
    return !*code && reply->status < 500 && reply->status != 413 && reply->status != 429
               ? "Check that AWS_ENDPOINT_URL names the store's S3 port."
               : reply->remedy;
}

static void describe_error(const struct site_client *client, const struct xml *error,
                           struct http_reply *reply)
{
    const char *code = xml_text(error, "Code");
    const double offset = http_clock_offset(client->http);
    char *region = http_header(client->http, "x-amz-bucket-region");
    if (!region && *xml_text(error, "Region"))
        region = text_copy(xml_text(error, "Region"));
    reply->full |= strstr(code, "QuotaExceeded") || strstr(code, "StorageFull");
    enum s3_fault fault = fault_of(code);
    char *summary = text_format("HTTP %ld%s%.60s", reply->status, *code ? " " : "", code);
    // Not every store has a code of its own for this.
    if (reply->status / 100 == 4 && reply->status != 404 && fabs(offset) > SKEWED_SECONDS) {
        text_append(&summary, ", and the store's clock is %s %s this machine's",
                    format_seconds(fabs(offset)).text, offset > 0 ? "ahead of" : "behind");
        fault = FAULT_CLOCK;
    } else if (region && fault == FAULT_REGION) {
        text_append(&summary, ", and the bucket is in %.40s", region);
    } else if (*xml_text(error, "Message")) {
        // Redaction knows the store's words by these quotation marks.
        char *words = text_copy(xml_text(error, "Message"));
        text_replace(&words, "\"", "'");
        text_append(&summary, ", saying \"%.200s\"", words);
        free(words);
    }
    reply->remedy = remedy_for(reply, fault, code);
    reply->no_bucket = fault == FAULT_BUCKET;
    snprintf(reply->summary, sizeof reply->summary, "%s", summary);
    free(summary);
    free(region);
}

static void interpret(const struct site_client *client, const struct http_request *request,
                      struct http_reply *reply)
{
    if (!reply->status) {
        if (!reply->distrusted)
            reply->remedy = "Check AWS_ENDPOINT_URL, and that the store is up.";
        return;
    }
    if (!client->site->versioned &&
        (strcasestr(http_headers(client->http), "x-amz-version-id:") ||
         strcasestr(http_headers(client->http), "x-amz-delete-marker: t")))
        client->site->versioned = true;
    if (http_succeeded(reply) && !request->xml)
        return;
    struct xml *answer = xml_parse(http_text(client->http));
    // A store that is slow to join the parts says 200 first, and only then whether it could.
    if (http_succeeded(reply) && answer->children.count &&
        text_equal(answer->children.items[0]->name, "Error"))
        reply->status = 500;
    if (!http_succeeded(reply))
        describe_error(client, answer, reply);
    xml_free(answer);
}

const struct repository s3_repository = {
    .name = "s3",
    .retries_errors = true,
    .clear = s3_clear,
    .open = find_bucket,
    .sign = s3_sign,
    .interpret = interpret,
    .part_bytes = s3_part_bytes,
    .put_parts = s3_put_parts,
    .try_parts = s3_try_parts,
};
