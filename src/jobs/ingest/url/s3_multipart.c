// Large objects go up in parts, one after another on the worker's connection. A store charges for
// the parts of an unfinished upload and does not show them, so each is on record before it begins.
#include "jobs/ingest/url/s3.h"

#include "base/text.h"
#include "base/units.h"
#include "jobs/ingest/url/xml.h"

#include <stdio.h>
#include <string.h>

#define PART_BYTES (16 * MIB)
#define MAX_PARTS 10000

uint64_t s3_part_bytes(uint64_t object_bytes)
{
    return object_bytes > PART_BYTES
               ? roundup(howmany(object_bytes, (uint64_t)MAX_PARTS), PART_BYTES)
               : 0;
}

// `query` comes ahead of the upload's id.
static char *upload_url(const struct site *site, const struct open_upload *upload,
                        const char *query)
{
    char *url = site_object(site, site->location->url, upload->number);
    char *id = http_escape(upload->id, "");
    text_append(&url, "?%suploadId=%s", query, id);
    free(id);
    return url;
}

static struct http_reply abort_upload(struct site_client *client, const struct open_upload *upload)
{
    char *url = upload_url(client->site, upload, "");
    const struct http_reply reply = client_delete(client, url);
    free(url);
    return reply;
}

// Finds the uploads whose ids never reached us. Some stores list only those of one exact key.
static bool abort_listed(struct site_client *client, uint64_t number)
{
    const struct site *site = client->site;
    char *key = site_object(site, site->location->prefix, number);
    struct http_reply reply = s3_list(client, "uploads", key);
    bool gone = client_is_gone(client, &reply);
    struct xml *answer = xml_parse(http_text(client->http));
    const struct xml *list = answer->children.count ? answer->children.items[0] : answer;
    FOR_EACH (entry, list->children) {
        if (!text_equal(entry->name, "Upload") || !text_equal(xml_text(entry, "Key"), key))
            continue;
        struct open_upload upload = {.number = number};
        snprintf(upload.id, sizeof upload.id, "%s", xml_text(entry, "UploadId"));
        reply = abort_upload(client, &upload);
        gone &= client_is_gone(client, &reply);
    }
    xml_free(answer);
    free(key);
    return gone;
}

static bool close_upload(struct site_client *client, struct open_upload *upload)
{
    bool gone = !upload->unknown_ids || abort_listed(client, upload->number);
    if (upload->id[0]) {
        const struct http_reply reply = abort_upload(client, upload);
        gone &= client_is_gone(client, &reply);
    }
    upload->open = !gone;
    return gone;
}

bool s3_abort_uploads(struct site_client *client)
{
    for (size_t i = 0; i < COUNT_OF(client->site->uploads); i++) {
        struct open_upload *upload = &client->site->uploads[i];
        if (upload->open && !close_upload(client, upload) && !client->site->refusal.status)
            break;
    }
    return !client->site->refusal.summary[0];
}

static struct http_reply begin(struct site_client *client, struct open_upload *upload,
                               uint64_t number)
{
    upload->number = number;
    upload->id[0] = '\0';
    upload->unknown_ids = true;
    upload->open = true;
    char *url = site_object(client->site, client->site->location->url, number);
    text_append(&url, "?uploads=");
    const uint64_t errors = client->retries - client->throttled_requests;
    struct http_reply reply = client_send(client, &(struct http_request){"POST", url, .xml = ""});
    free(url);
    struct xml *answer = xml_parse(http_text(client->http));
    const char *id = xml_text(answer, "UploadId");
    if (http_succeeded(&reply) && (!*id || strlen(id) >= sizeof upload->id))
        reply = (struct http_reply){.summary = "the store gave no usable id for a multipart upload",
                                    .remedy = "Use an --object-size of 16MiB or less."};
    else if (http_succeeded(&reply))
        memcpy(upload->id, id, strlen(id) + 1);
    xml_free(answer);
    // An attempt that ended in an error may have begun an upload all the same.
    upload->unknown_ids = !reply.status || reply.status >= 500 ||
                          client->retries - client->throttled_requests != errors;
    return reply;
}

// Appends the part's receipt to *receipts.
static struct http_reply put_part(struct site_client *client, const struct open_upload *upload,
                                  struct http_request part, unsigned position, char **receipts)
{
    char *query = text_format("partNumber=%u&", position);
    char *url = upload_url(client->site, upload, query);
    part.url = url;
    const struct http_reply reply = client_send(client, &part);
    char *tag = http_header(client->http, "ETag");
    text_append(receipts, "<Part><PartNumber>%u</PartNumber>", position);
    xml_append(receipts, "ETag", tag ? tag : "");
    text_append(receipts, "</Part>");
    free(tag);
    free(url);
    free(query);
    return reply;
}

static struct http_reply put_and_join(struct site_client *client, const struct open_upload *upload,
                                      const struct http_request *whole)
{
    const uint64_t part_bytes = s3_part_bytes(whole->bytes);
    char *receipts = text_copy("<CompleteMultipartUpload>");
    struct http_reply reply = {.status = 200};
    struct http_request part = *whole;
    for (unsigned i = 0; http_succeeded(&reply) && i * part_bytes < whole->bytes; i++) {
        part.offset = i * part_bytes;
        part.bytes = MIN(part_bytes, whole->bytes - part.offset);
        reply = put_part(client, upload, part, i + 1, &receipts);
    }
    text_append(&receipts, "</CompleteMultipartUpload>");
    char *url = upload_url(client->site, upload, "");
    if (http_succeeded(&reply))
        reply = client_send(client, &(struct http_request){"POST", url, .xml = receipts});
    free(url);
    free(receipts);
    return reply;
}

struct http_reply s3_put_parts(struct site_client *client, uint64_t number,
                               const struct http_request *whole)
{
    struct open_upload *upload = &client->site->uploads[client->slot];
    // The record of an upload that could not be aborted must not be overwritten.
    if (upload->open && !close_upload(client, upload))
        return client->site->refusal;
    struct http_reply reply = begin(client, upload, number);
    if (http_succeeded(&reply))
        reply = put_and_join(client, upload, whole);
    if (http_succeeded(&reply)) {
        upload->id[0] = '\0';
        upload->open = upload->unknown_ids;
    }
    return reply;
}

struct http_reply s3_try_parts(struct site_client *client)
{
    struct open_upload *upload = &client->site->uploads[client->slot];
    const struct http_reply reply = begin(client, upload, SITE_PROBE);
    return !http_succeeded(&reply) || close_upload(client, upload) ? reply : client->site->refusal;
}
