/* Addresses, and the logins that they name. */
#include "backend/access.h"

#include <glib/gstdio.h>

static void test_the_parts(void)
{
    g_autoptr(Address) address =
        address_parse("THRIFT://a,[::1]:9091/default:my.table-1/?framed=true&principal=me@R&ca=a%26b", NULL);
    g_autofree char *first = address_place(address->hosts->pdata[0], 80),
                    *second = address_place(address->hosts->pdata[1], 80);
    g_assert_cmpstr(address->scheme, ==, "thrift");
    g_assert_cmpstr(address->table, ==, "my.table-1");
    g_assert_cmpstr(first, ==, "a:80");
    g_assert_cmpstr(second, ==, "[::1]:9091");
    g_assert_cmpstr(address_get(address, "framed"), ==, "true");
    g_assert_cmpstr(address_get(address, "principal"), ==, "me@R");
    g_assert_cmpstr(address_get(address, "ca"), ==, "a&b");
    g_assert_null(strchr(address->text, '?'));
}

static void test_a_clusters_url_takes_a_table(void)
{
    g_autoptr(Address) address = address_with_table("rest+https://a/?schema=rest://b:1", "shop:orders", NULL);
    g_assert_cmpstr(address->text, ==, "rest+https://a/shop:orders");
    g_assert_cmpstr(address->namespace_name, ==, "shop");
    g_assert_cmpstr(address_get(address, "schema"), ==, "rest://b:1");
}

static void test_wrong_ones_are_refused_without_their_secrets(void)
{
    const char *const wrong[] = {"a/t",
                                 "thrift:///t",
                                 "thrift://a",
                                 "thrift://a,/t",
                                 "thrift://a:x/t",
                                 "thrift://a/b/t",
                                 "thrift://a/t%0A",
                                 "thrift://me:secret@a/t",
                                 "me:secret@a/t",
                                 "rest://me:se/secret@a/t",
                                 "rest://a/t?secret",
                                 "rest://a#b/t",
                                 "rest://a b/t",
                                 "rest://a/t?ca=x&ca=y",
                                 "rest://a/t?user=me&password=secret",
                                 "rest://a/t?proxy=http://me:secret@b",
                                 "rest://a/t?proxy=http://me:secret%40b"};
    for (gsize i = 0; i < G_N_ELEMENTS(wrong); i++) {
        g_autoptr(GError) error = NULL;
        g_test_message("%s", wrong[i]);
        g_assert_null(address_parse(wrong[i], &error));
        g_assert_true(error_is(error, FERRY_ERROR_USAGE) && strstr(error->message, "secret") == NULL);
    }
}

static void test_any_text_gives_an_address_or_an_error(void)
{
    static const char *const words[] = {"a", "b", "1", "://", ":", "/", ",", "?",    "&",  "=",
                                        "%", "@", "[", "]",   ".", " ", "#", "\xff", "%00"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int parsed = 0;
    for (int trial = 0; trial < 10000; trial++) {
        g_autoptr(GString) text = g_string_new("rest://a:1/b:a?a=1");
        g_autoptr(GError) error = NULL;
        for (int edits = 1 + trial % 3; edits > 0; edits--)
            g_string_insert(text, (gssize)(g_rand_int(random) % (text->len + 1)),
                            words[g_rand_int(random) % G_N_ELEMENTS(words)]);
        g_autoptr(Address) address = address_parse(text->str, &error);
        g_assert_true((address == NULL) == error_is(error, FERRY_ERROR_USAGE));
        for (guint i = 0; address != NULL && i < address->hosts->len; i++) {
            g_autofree char *place = address_place(address->hosts->pdata[i], 80);
            g_assert_null(strpbrk(place, "/?#@ "));
            g_assert_null(strpbrk(address->table, "/?#@% "));
            parsed++;
        }
    }
    g_assert_cmpint(parsed, >, 1000);
}

/* Gives the headers that a file leads to, or NULL if it is refused. */
static char *headers_from(const char *parameters, const char *content)
{
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    g_assert_true(g_file_set_contents(path, content, -1, NULL));
    g_autofree char *text = g_strconcat("rest://a/t?", parameters, path, NULL);
    g_autoptr(Address) address = address_parse(text, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Access) access = access_new(address, 80, &error);
    g_unlink(path);
    if (access == NULL) {
        g_assert_null(strstr(error->message, "secret"));
        return NULL;
    }
    g_ptr_array_add(access->headers, NULL);
    return g_strjoinv("|", (char **)access->headers->pdata);
}

static void test_login_files_as_editors_save_them(void)
{
    static const char *const basic = "Authorization: Basic bWU6c2VjcmV0";
    const struct {
        const char *parameters, *content, *headers;
    } cases[] = {
        {"user=me&password-file=", "secret", basic},
        {"user=me&password-file=", "\xEF\xBB\xBFsecret\r\n\r\n", basic},
        {"user=me&password-file=", "me\nsecret\n", NULL},
        {"user=me&password-file=", "\n", NULL},
        {"headers-file=", "\xEF\xBB\xBF# login\r\nA:secret \r\n\r\n B : x:y", "A: secret|B: x:y"},
        {"headers-file=", "A=secret\n", NULL},
        {"headers-file=", "A:\n", NULL},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *headers = headers_from(cases[i].parameters, cases[i].content);
        g_assert_cmpstr(headers, ==, cases[i].headers);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address/the-parts", test_the_parts);
    g_test_add_func("/address/a-clusters-url-takes-a-table", test_a_clusters_url_takes_a_table);
    g_test_add_func("/address/wrong-ones-are-refused-without-their-secrets",
                    test_wrong_ones_are_refused_without_their_secrets);
    g_test_add_func("/address/any-text-gives-an-address-or-an-error",
                    test_any_text_gives_an_address_or_an_error);
    g_test_add_func("/address/login-files-as-editors-save-them", test_login_files_as_editors_save_them);
    return g_test_run();
}
