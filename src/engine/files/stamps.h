/* The timestamps of text that has none. For any other source, and with --timestamp, these do nothing. */
#pragma once

#include "engine/job.h"

/* The same text keeps its timestamp from run to run. Changed text gets a later one. */
gboolean stamps_settle(Job *job, GError **error);

/* A row whose values the target shows already takes the target's timestamps, and so is equal, whichever job
 * put it there. Then as stamps_recall(). Both sides are fingerprinted. */
gboolean stamps_adopt(const Job *job, Cells source, Cells target, GError **error);

/* A cell that the target does not show, and that an earlier import has delivered, gets that import's
 * timestamp. The merge then sees that the target has deleted it. */
gboolean stamps_recall(const Job *job, Cells source, Cells target, GError **error);
