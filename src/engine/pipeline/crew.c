#include "engine/pipeline/crew.h"

struct Crew {
    const char *name;
    CrewTask task;
    gpointer data;
    GMutex lock;
    GCond all_ended;
    GPtrArray *ended; /* threads that wait to be joined */
    guint wanted, working;
    gboolean out_of_work;
};

static void join_thread(gpointer thread)
{
    g_thread_join(thread);
}

Crew *crew_new(const char *name, CrewTask task, gpointer data)
{
    Crew *crew = g_new(Crew, 1);
    *crew = (Crew){
        .name = name, .task = task, .data = data, .ended = g_ptr_array_new_with_free_func(join_thread)};
    g_mutex_init(&crew->lock);
    g_cond_init(&crew->all_ended);
    return crew;
}

static gpointer work(gpointer data)
{
    Crew *crew = data;
    for (gboolean leaving = FALSE; !leaving;) {
        gboolean more = crew->task(crew->data);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&crew->lock);
        crew->out_of_work |= !more;
        leaving = !more || crew->working > crew->wanted;
        if (leaving) {
            crew->working--;
            g_ptr_array_add(crew->ended, g_thread_self());
            g_cond_signal(&crew->all_ended);
        }
    }
    return NULL;
}

void crew_resize(Crew *crew, guint size)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&crew->lock);
    g_ptr_array_set_size(crew->ended, 0);
    crew->wanted = MAX(size, 1);
    for (; crew->working < crew->wanted && !crew->out_of_work; crew->working++)
        g_thread_new(crew->name, work, crew);
}

gboolean crew_wait(Crew *crew, gint64 microseconds)
{
    gint64 until = g_get_monotonic_time() + microseconds;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&crew->lock);
    while (crew->working > 0) {
        if (!g_cond_wait_until(&crew->all_ended, &crew->lock, until))
            break;
    }
    return crew->working == 0;
}

void crew_free(Crew *crew)
{
    while (!crew_wait(crew, G_TIME_SPAN_SECOND))
        continue;
    g_ptr_array_unref(crew->ended);
    g_mutex_clear(&crew->lock);
    g_cond_clear(&crew->all_ended);
    g_free(crew);
}
