#include "engine/files/rejects.h"

#include "engine/report.h"
#include "format/text/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>

enum {
    LINES_EXPLAINED = 3,
    NAME_HASH_DIGITS = 12,
};

struct Rejects {
    Job *job;
    FILE *file;
    char *first;
};

static char *default_path(const Job *job, const Input *input)
{
    g_autofree char *both = g_strjoin("\n", input->path, job->settings->target->text, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    g_autofree char *folder = job_default_state_folder();
    return g_strdup_printf("%s/%.48s-%.*s.rejects.jsonl", folder, job->settings->target->table_name,
                           NAME_HASH_DIGITS, hash);
}

static gboolean is_same_file(const char *a, const char *b)
{
    GStatBuf first, second;
    return g_stat(a, &first) == 0 && g_stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

Rejects *rejects_new(Job *job, const Input *input, GError **error)
{
    const JobSettings *settings = job->settings;
    const char *outputs[] = {settings->files.rejects, settings->report, settings->state};
    for (gsize o = 0; o < G_N_ELEMENTS(outputs); o++) {
        for (guint i = 0; outputs[o] != NULL && i < input->files->len; i++) {
            if (is_same_file(outputs[o], g_array_index(input->files, InputFile, i).path)) {
                ferry_set_error(error, FERRY_ERROR_USAGE,
                                "%s is to be written, but is among the files to import; name another",
                                outputs[o]);
                return NULL;
            }
        }
    }
    if (!check_replaceable("--rejects", outputs[0], "{\"file\":", error))
        return NULL;
    job->rejects_path = outputs[0] != NULL ? g_strdup(outputs[0]) : default_path(job, input);
    return g_memdup2(&(Rejects){.job = job}, sizeof(Rejects));
}

void rejects_free(Rejects *rejects)
{
    if (rejects->file != NULL)
        (void)fclose(rejects->file);
    g_free(rejects->first);
    g_free(rejects);
}

static gboolean fail_to_write(const Rejects *rejects, GError **error)
{
    return fail(error, FERRY_ERROR_FAILED, "cannot write the rejects file %s: %s", rejects->job->rejects_path,
                g_strerror(errno));
}

/* It holds the users' data, so only its owner can read it. */
static gboolean open_file(Rejects *rejects)
{
    const char *path = rejects->job->rejects_path;
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    rejects->file = fd >= 0 ? fdopen(fd, "w") : NULL;
    return rejects->file != NULL;
}

gboolean rejects_add(const BadLine *line, gpointer data, GError **error)
{
    Rejects *rejects = data;
    g_autoptr(GString) text = g_string_new(NULL);
    escape_append(text, line->text);
    g_autoptr(json_t) entry =
        json_pack("{so sI so ss%}", "file", json_printable(line->path), "line", (json_int_t)line->number,
                  "reason", json_printable(line->reason), "text", text->str, text->len);
    if (rejects->job->bad_lines++ < LINES_EXPLAINED) {
        g_autofree char *message = bad_line_describe(line);
        g_warning("%s", message);
        if (rejects->first == NULL)
            rejects->first = g_steal_pointer(&message);
    }
    return ((rejects->file != NULL || open_file(rejects)) && json_dumpf(entry, rejects->file, 0) == 0 &&
            fputc('\n', rejects->file) != EOF) ||
           fail_to_write(rejects, error);
}

gboolean rejects_finish(Rejects *rejects, gboolean has_good_lines, GError **error)
{
    Job *job = rejects->job;
    /* As with the report, one that nobody asked for is there only while it has lines. */
    if (rejects->file == NULL && job->settings->files.rejects == NULL) {
        g_remove(job->rejects_path);
        return TRUE;
    }
    if ((rejects->file == NULL && !open_file(rejects)) || fclose(g_steal_pointer(&rejects->file)) != 0)
        return fail_to_write(rejects, error);
    return has_good_lines || job->bad_lines == 0 ||
           fail(error, FERRY_ERROR_REFUSED, "every line is bad, so nothing is imported. The first: %s",
                rejects->first);
}
