/* GLib's locks are bare futexes in a library that ThreadSanitizer does not see into. The linker sends our
 * calls through here, where the sanitizer is told of them. */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define WRAP(type, name, parameters)                                                                         \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters

WRAP(void, g_mutex_lock, (GMutex * mutex))
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, (GMutex * mutex))
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(gboolean, g_cond_wait_until, (GCond * cond, GMutex *mutex, gint64 end))
{
    __tsan_release(mutex);
    gboolean signalled = __real_g_cond_wait_until(cond, mutex, end);
    __tsan_acquire(mutex);
    return signalled;
}

WRAP(void, g_async_queue_push, (GAsyncQueue * queue, gpointer data))
{
    __tsan_release(queue);
    __real_g_async_queue_push(queue, data);
}

WRAP(void, g_async_queue_push_front, (GAsyncQueue * queue, gpointer data))
{
    __tsan_release(queue);
    __real_g_async_queue_push_front(queue, data);
}

WRAP(gpointer, g_async_queue_try_pop, (GAsyncQueue * queue))
{
    gpointer data = __real_g_async_queue_try_pop(queue);
    __tsan_acquire(queue);
    return data;
}

WRAP(gpointer, g_async_queue_timeout_pop, (GAsyncQueue * queue, guint64 timeout))
{
    gpointer data = __real_g_async_queue_timeout_pop(queue, timeout);
    __tsan_acquire(queue);
    return data;
}

/* The last holder of a shared array clears its elements. */
WRAP(void, g_array_unref, (GArray * array))
{
    __tsan_release(array);
    __tsan_acquire(array);
    __real_g_array_unref(array);
}

typedef struct {
    GOnce *once;
    GThreadFunc task;
    gpointer data;
} OnceWork;

static gpointer run_once(gpointer data)
{
    const OnceWork *work = data;
    gpointer result = work->task(work->data);
    __tsan_release((gpointer)&work->once->status);
    return result;
}

WRAP(gpointer, g_once_impl, (GOnce * once, GThreadFunc task, gpointer data))
{
    gpointer result = __real_g_once_impl(once, run_once, &(OnceWork){once, task, data});
    __tsan_acquire((gpointer)&once->status);
    return result;
}

typedef struct {
    GFunc task;
    gpointer data;
    char ended;
} PoolWork;

static void run_task(gpointer item, gpointer data)
{
    PoolWork *work = data;
    __tsan_acquire(work);
    work->task(item, work->data);
    __tsan_release(&work->ended);
}

WRAP(GThreadPool *, g_thread_pool_new,
     (GFunc task, gpointer data, gint threads, gboolean exclusive, GError **error))
{
    return __real_g_thread_pool_new(run_task, g_memdup2(&(PoolWork){task, data, 0}, sizeof(PoolWork)),
                                    threads, exclusive, error);
}

WRAP(gboolean, g_thread_pool_push, (GThreadPool * pool, gpointer item, GError **error))
{
    __tsan_release(pool->user_data);
    return __real_g_thread_pool_push(pool, item, error);
}

WRAP(void, g_thread_pool_free, (GThreadPool * pool, gboolean immediate, gboolean wait))
{
    PoolWork *work = pool->user_data;
    __real_g_thread_pool_free(pool, immediate, wait);
    __tsan_acquire(&work->ended);
    g_free(work);
}

/* It sees only half of what these libraries do. GLib also guards class set-up and cancellation itself, and
 * its macro for quarks lets two threads store the same number. */
const char *__tsan_default_suppressions(void);

const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:libglib-2.0.so\n"
           "called_from_lib:libgobject-2.0.so\n"
           "called_from_lib:libgio-2.0.so\n"
           "called_from_lib:libzookeeper_mt.so\n"
           "mutex:_get_type_once\n"
           "race:_class_intern_init\n"
           "race:curl_multi_wakeup\n"
           "race_top:_quark\n";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
