/* Threads that repeat one task, in a number that can change while they work. */
#pragma once

#include <glib.h>

typedef struct Crew Crew;

/* Does one piece of work. FALSE means that there will be no more, for any thread. */
typedef gboolean (*CrewTask)(gpointer data);

Crew *crew_new(const char *name, CrewTask task, gpointer data);

/* Starts threads, or lets some go after their current piece. */
void crew_resize(Crew *crew, guint size);

/* Returns whether all threads have ended. */
gboolean crew_wait(Crew *crew, gint64 microseconds);

/* Joins the threads. */
void crew_free(Crew *crew);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Crew, crew_free)
