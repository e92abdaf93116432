// Reads an S3 account as AWS's own tools do.
#include "jobs/ingest/url/location.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "import/text/decode.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILE_BYTES (4 * MIB)
#define DEFAULT_REGION "us-east-1" // which stores without regions expect

struct aws_profile {
    const char *name;
    struct text_list credentials, config; // the lines of the two files
    char *section;                        // its heading in the second
};

// A file that is missing is empty.
static int read_lines(const char *variable, const char *usual, struct text_list *lines,
                      struct error *error)
{
    const char *home = http_variable("HOME");
    char *path = http_variable(variable) ? text_copy(http_variable(variable))
                                         : text_format("%s/.aws/%s", home ? home : "", usual);
    int status = 0;
    if (access(path, F_OK) == 0) {
        size_t length;
        char *text = file_read(path, MAX_FILE_BYTES, &length, error);
        if (text && !(text = decode_text(text, length, error)))
            error_prefix(error, "%s", path);
        if (text)
            text_split(text, "\n", lines);
        status = text ? 0 : -1;
        free(text);
    }
    free(path);
    return status;
}

static char *trimmed(const char *start, size_t length)
{
    for (; length > 0 && isspace((unsigned char)*start); length--)
        start++;
    while (length > 0 && isspace((unsigned char)start[length - 1]))
        length--;
    return text_copy_part(start, length);
}

// The value of a key in a section, or NULL. A key with no value, such as `s3 =`, is the `parent` of
// the indented lines below it.
static char *setting(const struct text_list *lines, const char *section, const char *parent,
                     const char *key)
{
    char *value = NULL;
    char *open = NULL;
    bool inside = false;
    FOR_EACH (line, *lines) {
        const char *start = line + strspn(line, " \t");
        const size_t length = strcspn(start, *start == '[' ? "]" : "=");
        if (strchr("#;", *start) || !start[length])
            continue;
        if (start == line || *start == '[') {
            free(open);
            open = NULL;
        }
        char *name = trimmed(start + (*start == '['), length - (*start == '['));
        char *rest = trimmed(start + length + 1, strlen(start + length + 1));
        if (*start == '[')
            inside = text_equal(name, section);
        else if (!*rest && !open)
            open = text_copy(name);
        else if (*rest && inside && text_equal(open, parent) && strcasecmp(name, key) == 0)
            text_set(&value, "%s", rest);
        free(name);
        free(rest);
    }
    free(open);
    return value;
}

static char *from_files(const struct aws_profile *profile, const char *key)
{
    char *value = setting(&profile->credentials, profile->name, NULL, key);
    return value ? value : setting(&profile->config, profile->section, NULL, key);
}

static char *from_anywhere(const struct aws_profile *profile, const char *variable, const char *key)
{
    return http_variable(variable) ? text_copy(http_variable(variable)) : from_files(profile, key);
}

static char *find_endpoint(const struct aws_profile *profile)
{
    if (http_variable("AWS_ENDPOINT_URL_S3"))
        return text_copy(http_variable("AWS_ENDPOINT_URL_S3"));
    if (http_variable("AWS_ENDPOINT_URL"))
        return text_copy(http_variable("AWS_ENDPOINT_URL"));
    char *services = from_files(profile, "services");
    char *section = services ? text_format("services %s", services) : text_copy(profile->section);
    char *endpoint = setting(&profile->config, section, "s3", "endpoint_url");
    free(services);
    free(section);
    return endpoint ? endpoint : from_files(profile, "endpoint_url");
}

// The three come from one place, so that a stale token is never paired with fresh keys.
static int find_keys(const struct aws_profile *profile, struct s3_account *account,
                     struct error *error)
{
    if (http_variable("AWS_ACCESS_KEY_ID") || http_variable("AWS_SECRET_ACCESS_KEY")) {
        account->key_id = text_copy(http_variable("AWS_ACCESS_KEY_ID"));
        account->secret = text_copy(http_variable("AWS_SECRET_ACCESS_KEY"));
        account->session_token = text_copy(http_variable("AWS_SESSION_TOKEN"));
    } else {
        account->key_id = from_files(profile, "aws_access_key_id");
        account->secret = from_files(profile, "aws_secret_access_key");
        account->session_token = from_files(profile, "aws_session_token");
    }
    if (account->key_id && account->secret)
        return 0;
    return REFUSE(error,
                  "cannot find both S3 keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                  "put them under [%s] in ~/.aws/credentials. For a role or single sign-on, "
                  "`aws configure export-credentials --format env` prints them.",
                  profile->name);
}

static bool fits_in_header(const char *text)
{
    for (; text && *text; text++)
        if (!isgraph((unsigned char)*text))
            return false;
    return true;
}

static bool has_section(const struct text_list *lines, const char *section)
{
    bool found = false;
    FOR_EACH (line, *lines) {
        const char *start = line + strspn(line, " \t");
        char *name = *start == '[' ? trimmed(start + 1, strcspn(start + 1, "]")) : NULL;
        found |= text_equal(name, section);
        free(name);
    }
    return found;
}

static int read_account(const struct aws_profile *profile, struct s3_account *account,
                        struct error *error)
{
    account->endpoint = find_endpoint(profile);
    // A misspelt profile would send AWS what was meant for a store of one's own.
    if (!account->endpoint && !text_equal(profile->name, "default") &&
        !has_section(&profile->credentials, profile->name) &&
        !has_section(&profile->config, profile->section))
        return REFUSE(error,
                      "cannot find the profile %s in ~/.aws/config or ~/.aws/credentials. Check "
                      "AWS_PROFILE.",
                      profile->name);
    account->ca_bundle = from_anywhere(profile, "AWS_CA_BUNDLE", "ca_bundle");
    account->region = http_variable("AWS_REGION")
                          ? text_copy(http_variable("AWS_REGION"))
                          : from_anywhere(profile, "AWS_DEFAULT_REGION", "region");
    if (!account->region)
        account->region = text_copy(DEFAULT_REGION);
    if (find_keys(profile, account, error) < 0)
        return -1;
    char *region = http_escape(account->region, "");
    const bool plain = text_equal(region, account->region) && fits_in_header(account->key_id) &&
                       fits_in_header(account->session_token);
    free(region);
    return plain ? 0
                 : REFUSE(error, "cannot use the S3 key, session token or region that is set: it "
                                 "has a space or another stray character. Set it again.");
}

int s3_account_load(struct s3_account *account, struct error *error)
{
    *account = (struct s3_account){0};
    struct aws_profile profile = {http_variable("AWS_PROFILE") ? http_variable("AWS_PROFILE")
                                                               : "default"};
    profile.section =
        text_format("%s%s", text_equal(profile.name, "default") ? "" : "profile ", profile.name);
    int status = -1;
    if (read_lines("AWS_SHARED_CREDENTIALS_FILE", "credentials", &profile.credentials, error) ==
            0 &&
        read_lines("AWS_CONFIG_FILE", "config", &profile.config, error) == 0)
        status = read_account(&profile, account, error);
    text_list_free(&profile.credentials);
    text_list_free(&profile.config);
    free(profile.section);
    return status;
}

void s3_account_free(struct s3_account *account)
{
    free(account->key_id);
    free(account->secret);
    free(account->region);
    free(account->session_token);
    free(account->endpoint);
    free(account->ca_bundle);
    *account = (struct s3_account){0};
}
