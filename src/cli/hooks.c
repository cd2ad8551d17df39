#include "cli/hooks.h"

#include "cli/output.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define READER_END_MS 25

/* A group of its own lets an overrun end the whole command, but would cut it off from a terminal's prompts.
 */
static void enter_own_group(G_GNUC_UNUSED gpointer unused)
{
    setpgid(0, 0);
}

/* Ctrl-C also ends a `tee` behind us, and a hook would die at its first word into that pipe. */
static int open_hook_output(void)
{
    GPollFD reader_gone = {.fd = STDERR_FILENO, .events = G_IO_ERR | G_IO_HUP};
    return g_poll(&reader_gone, 1, READER_END_MS) > 0 ? open("/dev/null", O_WRONLY | O_CLOEXEC)
                                                      : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
}

static gboolean run_shell(const Job *job, const char *option, const char *command, GCancellable *stop,
                          GError **error)
{
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDIN_INHERIT);
    g_autoptr(GError) failure = NULL;
    gboolean own_group = !isatty(STDIN_FILENO);
    g_subprocess_launcher_setenv(launcher, "HBFERRY_SOURCE", job->settings->whole_source, TRUE);
    g_subprocess_launcher_setenv(launcher, "HBFERRY_TARGET", job->settings->whole_target, TRUE);
    /* Standard output is for the result alone. */
    g_subprocess_launcher_take_stdout_fd(launcher, open_hook_output());
    g_subprocess_launcher_take_stderr_fd(launcher, open_hook_output());
    if (own_group)
        g_subprocess_launcher_set_child_setup(launcher, enter_own_group, NULL, NULL);

    g_message("running %s", option);
    g_autoptr(GSubprocess) shell =
        g_subprocess_launcher_spawn(launcher, &failure, "/bin/sh", "-c", command, NULL);
    if (shell != NULL && g_subprocess_wait_check(shell, stop, &failure))
        return TRUE;
    if (shell == NULL || check_not_stopped(stop, error))
        return fail(error, FERRY_ERROR_FAILED, "%s failed: %s", option, failure->message);

    /* It must be over before the next hook undoes it. */
    g_autofree char *id = g_strdup(g_subprocess_get_identifier(shell));
    if (id != NULL && own_group)
        kill(-(pid_t)g_ascii_strtoll(id, NULL, 10), SIGKILL);
    g_subprocess_force_exit(shell);
    g_subprocess_wait(shell, NULL, NULL);
    return FALSE;
}

static gboolean ask_to_freeze(GCancellable *stop, GError **error)
{
    g_autoptr(GInputStream) terminal = g_unix_input_stream_new(STDIN_FILENO, FALSE);
    g_autoptr(GDataInputStream) lines = g_data_input_stream_new(terminal);
    print_progress("The target has caught up. Stop the source's writers, then type 'yes': ");
    g_autofree char *answer = g_data_input_stream_read_line(lines, NULL, stop, NULL);
    if (answer != NULL && g_ascii_tolower(*g_strstrip(answer)) == 'y')
        return TRUE;
    return check_not_stopped(stop, error) &&
           fail(error, FERRY_ERROR_FAILED, "the source was not frozen; nothing is switched");
}

gboolean run_hook(Job *job, Hook hook, GCancellable *stop, GError **error)
{
    const CutoverSettings *settings = &job->settings->cutover;
    const struct {
        const char *option, *command, *word;
    } hooks[] = {
        [HOOK_FREEZE] = {"--freeze-cmd", settings->freeze_command, NULL},
        [HOOK_SWITCH] = {"--switch-cmd", settings->switch_command,
                         "switch: the applications can move to the target now"},
        [HOOK_UNFREEZE] = {"--unfreeze-cmd", settings->unfreeze_command,
                           "no switch: the source's writers can start again"},
    };
    gboolean done = TRUE;
    job->gauges.in_hook = TRUE;
    if (hooks[hook].word != NULL)
        print_notice(hooks[hook].word);
    if (hooks[hook].command != NULL)
        done = run_shell(job, hooks[hook].option, hooks[hook].command, stop, error);
    else if (hook == HOOK_FREEZE)
        done = ask_to_freeze(stop, error);
    job->gauges.in_hook = FALSE;
    return done;
}
