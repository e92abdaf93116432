#include "base/secrets.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void check(const char *line, const char *expected)
{
    char *text = text_copy(line);
    for (int pass = 0; pass < 2; pass++) {
        secrets_mask_command(&text);
        assert_string_equal(text, expected);
    }
    free(text);
}

static void secrets_are_masked(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"app --password=x --port=5", "app --password=*** --port=5"},
        {"app --db-password 'two words' -v", "app --db-password '***' -v"},
        {"env PGPASSWORD=x AWS_SECRET_ACCESS_KEY=y psql",
         "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** psql"},
        {"java -Dspring.datasource.password=x -DapiKey=y -jar a",
         "java -Dspring.datasource.password=*** -DapiKey=*** -jar a"},
        {"psql postgres://ann:p@ss/w@db:5432/x", "psql postgres://ann:***@db:5432/x"},
        {"redis-cli -u redis://:x@db", "redis-cli -u redis://:***@db"},
        {"git clone https://0123456789abcdefghijk@host/r", "git clone https://***@host/r"},
        {"wget 'https://h/o?X-Amz-Signature=x&part=2'",
         "wget 'https://h/o?X-Amz-Signature=***&part=2'"},
        {"psql 'host=db password=x user=ann'", "psql 'host=db password=*** user=ann'"},
        {"mount -o user=ann,pass=x,ro a b", "mount -o user=ann,pass=***,ro a b"},
        {"sudo /usr/bin/mysql -uroot -px db", "sudo /usr/bin/mysql -uroot -p*** db"},
        {"psql 'host = db password = x user = ann'", "psql 'host = db password = *** user = ann'"},
        {"app 'token = x'", "app 'token = ***'"},
        {"unzip -qP x a.zip", "unzip -qP *** a.zip"},
        {"sshpass -p x ssh h", "sshpass -p *** ssh h"},
        {"redis-benchmark -p 6379 -a x", "redis-benchmark -p 6379 -a ***"},
        {"curl -u ann:x -H 'Authorization: Bearer y' h",
         "curl -u ann:*** -H 'Authorization: ***' h"},
        {"curl -d '{\"user\": \"a\", \"token\": \"x y\"}'",
         "curl -d '{\"user\": \"a\", \"token\": \"***\"}'"},
        {"sh -c 'cd /;mysqldump -px db | gzip'", "sh -c 'cd /;mysqldump -p*** db | gzip'"},
        {"smbclient -U ann%x //h/s", "smbclient -U ann%*** //h/s"},
        {"sqlplus scott/x@orcl", "sqlplus scott/***@orcl"},
        {"app --dsn=ann:x@tcp(db)/d", "app --dsn=ann:***@tcp(db)/d"},
        {"wget '--header=Authorization: Bearer x' h", "wget '--header=Authorization: ***' h"},
        {"git -c http.extraHeader=Authorization: Basic x",
         "git -c http.extraHeader=Authorization: Basic ***"},
        {"docker run --env=PGPASSWORD=x,y db", "docker run --env=PGPASSWORD=*** db"},
        {"app '--options=--password x' -v", "app '--options=--password ***' -v"},
        {"curl -fsSu ann:x --oauth2-bearer y h", "curl -fsSu ann:*** --oauth2-bearer *** h"},
        {"skopeo copy --src-creds ann:x a b", "skopeo copy --src-creds *** a b"},
        {"app --nodes=http://a:1/,http://b/,http://ann:x@c/",
         "app --nodes=http://a:1/,http://b/,http://ann:***@c/"},
        {"app jdbc:oracle:thin:scott/x@db:1521/s", "app jdbc:oracle:thin:scott/***@db:1521/s"},
        {"app \"{'password': 'x y'}\"", "app '{'\\''password'\\'': '\\''***'\\''}'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check(cases[i][0], cases[i][1]);
}

static void other_words_stay(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "restic --password-file /etc/restic --no-password backup /srv",
        "psql -p 5432 --password --dbname=x",
        "mysql -p shop",
        "cp -p secrets.db token /backup",
        "rsync -a ann@host:/a/b@c ssh://ann@host:22/d@e http://[::1]:80/f@g",
        "dd if=/dev/zero bs=1M conv=fsync",
        "app --passes=3 --bypass=1 --max-tokens=5 --keyspace=k --author=ann",
        "app --mode=password shop jdbc:oracle:thin:@//db/s http://a/,http://b/c@d",
        "curl -fsS http://h:80/",
        "sh -c 'echo \"never closed",
        "",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        check(lines[i], lines[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_masked),
        cmocka_unit_test(other_words_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
